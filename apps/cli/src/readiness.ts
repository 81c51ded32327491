import { gatewayUrl, isLocal, reasonOf } from "./connect.ts";

const ANSWER_MS = 10_000;

/** Why the gateway takes no work, or null if it does. This needs no key. */
export async function notReady(url = gatewayUrl()): Promise<{ message: string; fix: string } | null> {
  const signal = AbortSignal.timeout(ANSWER_MS);
  const elsewhere = "set MUSTER_URL, or MUSTER_PORT, to where it listens.";
  let response;
  try {
    response = await fetch(`${url}/readyz`, { signal });
  } catch (error) {
    const cause = signal.aborted ? `silent for ${ANSWER_MS / 1000} s` : reasonOf(error);
    const start = isLocal(url) ? "Start it with `muster gateway run`" : "Check the network and that it runs";
    return { message: `No gateway answers at ${url} (${cause}).`, fix: `${start}, or ${elsewhere}` };
  }
  const body = (await response.json().catch(() => null)) as { ok?: boolean; error?: { message?: string } } | null;
  if (body?.ok === true) return null;
  if (body?.ok === false && body.error?.message) {
    return {
      message: `The gateway at ${url} takes no work: ${body.error.message}`,
      fix: body.error.message.includes("disk is full")
        ? "Free some space on that disk, or enlarge it. The gateway needs no restart."
        : "Try again in a moment. If it lasts, read the gateway's output, and check its Postgres.",
    };
  }
  return { message: `What answers at ${url} is not a gateway.`, fix: `Start one on a free port, and ${elsewhere}` };
}
