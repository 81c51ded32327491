// llama.cpp's slots share one window. When it fills, every request that is under way gets the same 500.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { configFor, finished, startGateway, startModel, turn } from "../support/index.ts";

const WINDOW_CHARS = 10_000;
const underWay = new Set<{ chars: number; crowded: boolean }>();
const model = await startModel(async ({ messages }) => {
  const call = { chars: messages.reduce((sum, { text }) => sum + text.length, 0), crowded: false };
  underWay.add(call);
  if ([...underWay].reduce((sum, { chars }) => sum + chars, 0) > WINDOW_CHARS)
    for (const each of underWay) each.crowded = true;
  // A long prompt takes longer than the time between two tries.
  await sleep(call.chars > 5000 ? 1300 : 200);
  underWay.delete(call);
  return call.crowded ? { status: 500, text: "Context size has been exceeded." } : "answered";
});
const config = configFor(model);
const one = await startGateway({ config });
const two = await startGateway({ config, databaseUrl: one.databaseUrl });
afterAll(() => Promise.all([one.stop(), two.stop(), model.stop()]));

test("across a fleet and amid other work, requests that each fit succeed whole, and one that never fits ends", async () => {
  const sizes = [6000, 11_000, 6000, 6000];
  const sent = await Promise.all(
    sizes.map((size, index) =>
      (index % 2 ? one : two).client.api.sessions.send.mutate({
        sessionKey: `agent:main:long-${index}`,
        message: "x".repeat(size),
      }),
    ),
  );
  let busy = true;
  const long = Promise.all(sent.map(({ taskId }) => finished(one.client, taskId, 60))).finally(() => (busy = false));
  for (let count = 0; busy; count++) {
    const { taskId } = await two.client.api.sessions.send.mutate({ sessionKey: `agent:main:${count}`, message: "hi" });
    expect((await finished(two.client, taskId, 60)).error).toBeNull();
  }
  const outcomes = (await long).map(({ result, error }) => error ?? result);
  expect(outcomes).toEqual(["answered", expect.stringContaining("Context size"), "answered", "answered"]);
  expect(model.requests.filter(({ system }) => system.startsWith("Summarize"))).toEqual([]);
  expect((await turn(one.client, "agent:main:long-1", "a short one")).result).toBe("answered");
});
