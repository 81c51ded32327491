import assert from "node:assert/strict";
import { cliFor, MUSTER, startProgram } from "../../e2e/support/cli-process.ts";
import { percentile, type Scenario } from "../measure.ts";

const WARM_UP = 2;
const SAMPLES = 9;

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  const env = { ...cliFor(gateway).env, TIMEFORMAT: "%3R %3U %3S", LC_ALL: "C" };

  /** The whole process, from its start to its exit. Its CPU time says more than the clock on a busy machine. */
  async function measure(name: string, args: string[], expected: RegExp): Promise<void> {
    const samples: number[][] = [];
    while (samples.length < WARM_UP + SAMPLES) {
      const timed = ["--norc", "-c", 'time "$@"', "bash", process.execPath, ...args];
      const { code, stdout, stderr } = await startProgram("bash", timed, env).ended;
      assert.equal(code, 0, stderr);
      assert.match(stdout, expected);
      const [clock = NaN, user = NaN, system = NaN] = stderr.trim().split(/\s/).slice(-3).map(Number);
      samples.push([clock, user + system]);
    }
    const median = (at: number): string =>
      (
        percentile(
          samples.slice(WARM_UP).map((sample) => sample[at]!),
          0.5,
        ) * 1000
      ).toFixed(0);
    report(name, `p50 ${median(0)} ms, with ${median(1)} ms of CPU`);
  }

  await measure("Node alone", ["-p", "1"], /1/);
  await measure("muster gateway status", [MUSTER, "gateway", "status"], /ready +yes/);
  await measure("muster sessions list", [MUSTER, "sessions", "list"], /agent:main:main/);
  await measure("muster tools invoke bash", [MUSTER, "tools", "invoke", "bash", "command=echo $((1 + 1))"], /^2\n$/);
  await measure("muster agent --message", [MUSTER, "agent", "--message", "Hello"], /\S/);
};
