// Runs with the shape of real work: several tools in one reply, and many steps over a growing context.
import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { globSync } from "node:fs";
import { join } from "node:path";
import type { Reply } from "../e2e/support/index.ts";
import type { ModelRequest } from "../e2e/support/model-request.ts";
import type { Chat } from "./calls.ts";

export const CALLS = 8;
export const CALL_MS = 300;
export const STREAM_MS = 2000;
export const STEPS = 40;
const FILE_CHARS = 10_000;

/** The 400 KB of a long run must fit, so that no system compacts it. */
export const LONG_WINDOW = 1_000_000;

/** The tool that each system is given, as Muster's config has it. */
export const LOOKUP = {
  description: "Look something up.",
  parameters: { type: "object", properties: { key: { type: "string" } }, required: ["key"] },
  command: ["sh", "-c", `sleep ${CALL_MS / 1000}; echo "found $0"`, "{key}"],
  readOnly: true,
};

/** Real source, in pieces that each begin with their number. */
export async function writeSources(folder: string): Promise<void> {
  const files = globSync(join(import.meta.dirname, "../packages/runtime/src/**/*.ts")).toSorted();
  const source = (await Promise.all(files.map((file) => readFile(file, "utf8")))).join("").repeat(STEPS);
  await mkdir(folder, { recursive: true });
  for (let step = 0; step < STEPS; step++) {
    const text = source.slice(step * FILE_CHARS, (step + 1) * FILE_CHARS);
    await writeFile(join(folder, `${step}.ts`), `// piece ${step}\n${text}`);
  }
}

/** The model's part, or null if the request is of another kind. Each answer says what the model was really given. */
export function replyInRealRun({ messages }: ModelRequest): Reply | string | null {
  const [, kind, id] = /\b(lookups|slow lookups|steps): (\d+)/.exec(messages[0]?.text ?? "") ?? [];
  if (!kind) return null;
  const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
  if (kind === "steps") {
    if (results.length < STEPS) return { calls: [{ name: "read", args: { path: `${results.length}.ts` } }] };
    const whole = results.filter((text, step) => text.includes(`// piece ${step}`) && text.length >= FILE_CHARS);
    return `${id} read ${whole.length}`;
  }
  const keys = Array.from({ length: CALLS }, (_, place) => `${id}-${place}`);
  if (results.length > 0) return `${id} found ${keys.filter((key, place) => results[place]?.includes(key)).length}`;
  const calls = keys.map((key) => ({ name: "lookup", args: { key } }));
  // A reply is one opening piece, and two for each call.
  return { calls, chunkDelayMs: kind === "lookups" ? 0 : STREAM_MS / (1 + 2 * CALLS) };
}

export async function lookupRun(chat: Chat, id: number, streamed = false): Promise<void> {
  assert.equal(await chat(`${streamed ? "slow " : ""}lookups: ${id}`), `${id} found ${CALLS}`);
}

export async function longRun(chat: Chat, id: number): Promise<void> {
  assert.equal(await chat(`steps: ${id}`), `${id} read ${STEPS}`);
}
