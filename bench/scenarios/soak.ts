import { chatWith, plainTurn, shellTurn } from "../calls.ts";
import { median, type Scenario, underLoad } from "../measure.ts";
import { megabytes, pss, sampleDuring, treePss } from "../pss.ts";
import { size } from "../size.ts";

const STAGES = 10;
const STAGE = { calls: size(50_000, 2000) / STAGES, seconds: Infinity };

export const run: Scenario = async ({ start, report }) => {
  if (process.platform !== "linux") return report("Memory", "not measured: PSS needs Linux");
  await using gateway = await start();
  const chat = chatWith(gateway);

  const levels: number[] = [];
  for (let stage = 1; stage <= STAGES; stage++) {
    const load = underLoad((id) => (id % 20 === 0 ? shellTurn : plainTurn)(chat, id), STAGE);
    // A single reading would show where the garbage collector happens to be.
    const level = median(await sampleDuring(load, () => pss(gateway.pid)));
    levels.push(level);
    const rest = (await treePss(gateway.pid)) - (await pss(gateway.pid));
    report(
      `Up to ${(stage * STAGE.calls).toLocaleString("en")} turns`,
      `gateway ${megabytes(level)}, Postgres ${megabytes(rest)}, ${Math.round((await load).rate)} turns a second`,
    );
  }
  const growth = (levels.at(-1)! - levels[STAGES / 2 - 1]!) / ((STAGE.calls * STAGES) / 2);
  report("The gateway's growth in the second half", `${Math.round(growth)} bytes a turn`);
};
