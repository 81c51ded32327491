import { describeInput } from "../../e2e/api/sweep/inputs.ts";
import { startSweep } from "../../e2e/api/sweep/sweep.ts";
import { longestStall, withStallProbe } from "../longest-stall.ts";
import type { Scenario } from "../measure.ts";
import { size } from "../size.ts";

const INPUTS = size(40, 10);
const SEED = Number(process.env.SEED ?? 1);
const ONLY = new RegExp(process.env.ONLY ?? "");
const WORTH_SHOWING_MS = 50;

export const run: Scenario = async ({ report, nodeOptions }) => {
  await using sweep = await startSweep(withStallProbe(nodeOptions));
  for (const target of sweep.targets.filter(({ name }) => ONLY.test(name))) {
    let worst = { ms: 0, input: "" };
    for (const [index, input] of (await target.inputs(SEED, INPUTS)).entries()) {
      const ms = await longestStall(sweep.gateway, async () => {
        const fault = await sweep.send(target, input, index % 2 === 1);
        if (!fault) return;
        report(target.name, `FAILED on ${describeInput(input)}: ${fault}`);
        process.exitCode = 1;
      });
      if (ms > worst.ms) worst = { ms, input: describeInput(input) };
      await sweep.restore();
    }
    const cause = worst.ms > WORTH_SHOWING_MS ? `  ${worst.input}` : "";
    report(target.name, `${worst.ms.toFixed(0).padStart(5)} ms${cause}`);
  }
};
