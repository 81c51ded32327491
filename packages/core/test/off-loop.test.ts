import { expect, test } from "vitest";
import { offLoop } from "../src/kernel/off-loop.ts";
import { toTsvector } from "../src/sessions/search/terms.ts";

test("a job gives in a thread what it gives here", async () => {
  expect(await offLoop(toTsvector, ["running dogs"])).toBe(toTsvector("running dogs"));
});

test("an abort ends a job with the signal's reason, and the next job runs", async () => {
  const stop = new AbortController();
  const long = offLoop(toTsvector, ["漢字".repeat(5_000_000)], stop.signal);
  const reason = new Error("cancelled");
  setTimeout(() => stop.abort(reason), 50);
  await expect(long).rejects.toBe(reason);
  expect(await offLoop(toTsvector, ["dogs"])).toBe("'dog':1");
});
