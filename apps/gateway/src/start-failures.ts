import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDatabaseAway } from "@muster/core";
import { MusterError } from "@muster/protocol";
import { HOME_FILES } from "./host/home.ts";
import type { Settings } from "./host/settings.ts";
import { StartError } from "./host/start-error.ts";

/** Throws the one line that says what to do. */
export function explainOpenFailure(error: unknown, { databaseUrl, home }: Settings): never {
  if (/another secret/.test(String(error)) && existsSync(join(home, HOME_FILES.nextSecret)))
    throw new StartError("A rotation of the secret was cut short. To finish it: muster gateway rotate-secret");
  if (error instanceof MusterError) throw new StartError(error.message);
  if (!databaseUrl || !(error instanceof Error)) throw error;
  const url = URL.parse(databaseUrl);
  const where = url?.host ? ` at ${url.host}${url.pathname}` : "";
  // The detail of a refused connection names the privilege that is missing.
  const { message, code, detail } = error as NodeJS.ErrnoException & { detail?: string };
  const cause = code === "42501" && detail ? `${message}: ${detail.replace(/\.$/, "")}` : message || code;
  if (/certificate/i.test(cause ?? "") && !("severity" in error)) {
    const remedy =
      "Name its authority's file with sslrootcert in MUSTER_DATABASE_URL, and use a host that it is made out to.";
    throw new StartError(`The certificate of the database${where} is not trusted (${cause}). ${remedy}`);
  }
  const [what, remedy] = isDatabaseAway(error) ? ["reach", "Start it, or correct"] : ["use", "Correct"];
  throw new StartError(`Cannot ${what} the database${where} (${cause}). ${remedy} MUSTER_DATABASE_URL.`);
}

export function explainListenFailure(error: unknown, { host, port }: Settings): never {
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (code === "EADDRINUSE")
    throw new StartError(`Port ${port} on ${host} is in use. Stop what holds it, or set MUSTER_PORT to a free one.`);
  if (syscall) throw new StartError(`Cannot listen on ${host}:${port} (${code}). Change MUSTER_HOST or MUSTER_PORT.`);
  throw error;
}
