// The entry of the worker threads that `offLoop` starts. Each thread loads all that this imports.
import { MusterError } from "@muster/protocol";
import type { ThreadAnswer, ThreadJob } from "./kernel/off-loop.ts";
import { redactWith } from "./kernel/redaction/redactor.ts";
import { readTurns } from "./moving/read-turns.ts";
import { readState } from "./moving/stores.ts";
import { indexFiles } from "./tools/memory/search/file-index.ts";
import { excerptWith, termsOfEach } from "./sessions/search/message-text.ts";
import { applyEdits } from "./tools/builtin/apply-edits.ts";
import { rewrite } from "./tools/builtin/rewrite.ts";
import { parseDocument } from "./tools/documents/parse.ts";

const JOBS: ((...args: never[]) => unknown)[] = [
  indexFiles,
  redactWith,
  termsOfEach,
  excerptWith,
  applyEdits,
  rewrite,
  parseDocument,
  readState,
  readTurns,
];

export default async function runJob({ name, args }: ThreadJob): Promise<ThreadAnswer> {
  const job = JOBS.find((each) => each.name === name);
  if (!job) throw new Error(`${name} is not listed in thread.ts`);
  try {
    return { value: await job(...(args as never[])) };
  } catch (error) {
    if (error instanceof MusterError) return { refusal: error.toJSON() };
    throw error;
  }
}
