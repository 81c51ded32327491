import { setTimeout as sleep } from "node:timers/promises";
import type { Gateway } from "../../support/index.ts";
import { describeInput } from "../../sweep/inputs.ts";
import { startSweep } from "../../sweep/sweep.ts";
import type { Scenario } from "../measure.ts";
import { size } from "../size.ts";

const INPUTS = size(40, 10);
const SEED = Number(process.env.SEED ?? 1);
const ONLY = new RegExp(process.env.ONLY ?? "");
const WORTH_SHOWING_MS = 50;

/** The longest since it was last asked. */
async function longestStall(gateway: Gateway): Promise<number> {
  const printed = gateway.output().length;
  process.kill(gateway.pid, "SIGUSR2");
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(1)) {
    const [, ms] = /stall ([\d.]+) ms/.exec(gateway.output().slice(printed)) ?? [];
    if (ms) return Number(ms);
  }
  throw new Error("The gateway does not answer");
}

export const run: Scenario = async ({ report, nodeOptions = "" }) => {
  const probe = new URL("../stall-probe.mjs", import.meta.url);
  await using sweep = await startSweep({
    privatePostgres: true,
    env: { NODE_OPTIONS: `${nodeOptions} --import ${probe.href}` },
  });
  const { gateway } = sweep;
  for (const target of sweep.targets.filter(({ name }) => ONLY.test(name))) {
    let worst = { ms: 0, input: "" };
    for (const [index, input] of (await target.inputs(SEED, INPUTS)).entries()) {
      await longestStall(gateway);
      const fault = await sweep.send(target, input, index % 2 === 1);
      const ms = await longestStall(gateway);
      if (ms > worst.ms) worst = { ms, input: describeInput(input) };
      if (fault) report(target.name, `FAILED on ${describeInput(input)}: ${fault}`);
      if (fault) process.exitCode = 1;
      await sweep.restore();
    }
    report(
      target.name,
      `${worst.ms.toFixed(0).padStart(5)} ms${worst.ms > WORTH_SHOWING_MS ? `  ${worst.input}` : ""}`,
    );
  }
};
