import { chatWith } from "../calls.ts";
import type { Scenario } from "../measure.ts";
import { startForRealRuns } from "../peers/muster.ts";
import { treePss } from "../pss.ts";
import { measureRealRuns, REAL_FIGURES, type RealFigures } from "../real-figures.ts";

export const run: Scenario = async (bench) => {
  await using gateway = await startForRealRuns(bench);
  const figures = await measureRealRuns(chatWith(gateway), async () => (await treePss(gateway.pid)) / 1e6);
  for (const [figure, name] of Object.entries(REAL_FIGURES))
    bench.report(name, figures[figure as keyof RealFigures].toFixed(0));
};
