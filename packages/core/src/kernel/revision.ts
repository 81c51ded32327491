import { MusterError, STALE_RULE } from "@muster/protocol";
import { fingerprint } from "./digest.ts";

/** A revision for a record that counts none: it changes whenever `state` does. Whoever may read the record sees it. */
export function revisionOf(state: object): string {
  return fingerprint(state).slice(0, 16);
}

export function staleError(what: string): MusterError {
  const message = `${what} has changed since it was read, so nothing was saved. Read it again.`;
  return new MusterError("conflict", message, { rule: STALE_RULE });
}

/** Call it under the lock that the write takes. A caller that names no base overwrites whatever is there. */
export function refuseStale(what: string, baseRevision: string | null | undefined, current: string | null): void {
  if (baseRevision !== undefined && baseRevision !== current) throw staleError(what);
}
