import { afterAll, expect, test } from "vitest";
import { turn } from "../support/index.ts";
import { describeInput } from "./sweep/inputs.ts";
import { startSweep } from "./sweep/sweep.ts";

const SEED = 20_270_102;
/** `npm run bench -- stalls` sends many more. */
const INPUTS = 6;

const sweep = await startSweep();
afterAll(() => sweep[Symbol.asyncDispose]());

test("the sweep finds tools and procedures of every kind", () => {
  expect(sweep.targets.map(({ name }) => name)).toEqual(
    expect.arrayContaining([
      "edit",
      "ask_user",
      "gateway.config",
      "config.set",
      "sessions.history",
      "sessions.events",
      "/mcp",
    ]),
  );
});

test.for(sweep.targets)("$name gives a result or a clear refusal for every input", async (target) => {
  for (const [index, input] of (await target.inputs(SEED, INPUTS)).entries()) {
    expect(await sweep.send(target, input, index % 2 === 1), describeInput(input)).toBeNull();
    await sweep.restore();
  }
});

test("the gateway is well afterwards, and has lost no task", async () => {
  const { gateway } = sweep;
  expect((await gateway.fetch("/readyz")).status).toBe(200);
  expect(await turn(gateway.client, "agent:main:after", "hello")).toMatchObject({ status: "succeeded", result: "ok" });
  expect((await gateway.client.api.tasks.list.query({ status: "lost" })).items).toEqual([]);
  expect(gateway.output()).not.toContain('"level":"error"');
});
