// What `muster login` keeps. It is in the home, which a gateway on this machine hides from its agents.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CliLogin } from "@muster/client";
import { Failure } from "./failure.ts";

export interface StoredLogin extends CliLogin {
  url: string;
}

function fileIn(home: string): string {
  return join(home, "login.json");
}

export function readLogin(home: string): StoredLogin | null {
  let text;
  try {
    text = readFileSync(fileIn(home), "utf8");
  } catch {
    return null;
  }
  try {
    const login = JSON.parse(text) as StoredLogin;
    if (URL.canParse(login.url) && login.key && login.id) return login;
  } catch {
    // Reported below. Going on would act as this machine's admin instead.
  }
  throw new Failure(`${fileIn(home)} is damaged. Delete it, and run: muster login`);
}

export function writeLogin(home: string, login: StoredLogin): void {
  const draft = `${fileIn(home)}.${process.pid}`;
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    writeFileSync(draft, JSON.stringify(login), { mode: 0o600 });
    renameSync(draft, fileIn(home));
  } catch (error) {
    throw new Failure(
      `Cannot write in ${home} (${(error as Error).message}). Set MUSTER_HOME to a folder that you own.`,
    );
  }
}

export function forgetLogin(home: string): void {
  rmSync(fileIn(home), { force: true });
}
