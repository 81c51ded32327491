import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { StartError } from "./start-error.ts";

/** What tar says of a folder in which agents go on working. */
const PASSING = /changed as we read it|removed before we read it|File shrank|socket ignored|cannot archive sockets/;

/** Runs the system's tar, GNU's or BSD's. Returns whether a file changed while it was read. */
export async function tar(...args: string[]): Promise<boolean> {
  const env = { PATH: process.env.PATH, LC_ALL: "C", COPYFILE_DISABLE: "1" };
  try {
    await promisify(execFile)("tar", args, { env, maxBuffer: Infinity });
    return false;
  } catch (error) {
    const { code, stderr = "", message } = error as Error & { code: unknown; stderr?: string };
    const faults = stderr.split("\n").filter((line) => line && !PASSING.test(line));
    if (code === 1 && stderr && faults.length === 0) return true;
    throw new StartError(faults.slice(0, 3).join(" ") || message);
  }
}
