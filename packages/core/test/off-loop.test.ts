import { expect, test } from "vitest";
import { offLoop } from "../src/kernel/off-loop.ts";
import { redactWith } from "../src/kernel/redaction/redactor.ts";

const redact = (text: string, signal?: AbortSignal) =>
  offLoop(redactWith, [{ secrets: ["a known secret"], patterns: [] }, "value", text], signal);

test("an abort ends its jobs with the signal's reason, and a job that waited behind them runs", async () => {
  const stop = new AbortController();
  const long = [1, 2].map(() => redact("token= ".repeat(5_000_000), stop.signal).catch((error: unknown) => error));
  const behind = redact("it is a known secret");
  const reason = new Error("cancelled");
  setTimeout(() => stop.abort(reason), 50);
  expect(await Promise.all(long)).toEqual([reason, reason]);
  expect(await behind).toBe("it is [redacted]");
});
