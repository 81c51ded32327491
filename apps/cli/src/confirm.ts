import { createInterface } from "node:readline";
import { Failure } from "./failure.ts";
import { note } from "./terminal.ts";

/** Goes on only if a person says yes. `nothing` says what did not happen, and `unasked` how a script says yes. */
export async function confirm(question: string, nothing: string, unasked = "Add --yes."): Promise<void> {
  if (!process.stdin.isTTY) throw new Failure(`${nothing} ${unasked}`);
  using lines = createInterface({ input: process.stdin, terminal: false });
  note(`${question} [y/N]`);
  const { value } = await lines[Symbol.asyncIterator]().next();
  if (!/^y(?:es)?$/i.test(String(value).trim())) throw new Failure(nothing);
}
