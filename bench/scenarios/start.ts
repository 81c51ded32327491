import { chatWith, plainTurn } from "../calls.ts";
import { percentile, type Scenario, timed } from "../measure.ts";
import { size } from "../size.ts";

const RESTARTS = size(5, 3);

export const run: Scenario = async ({ start, report }) => {
  const before = performance.now();
  await using gateway = await start();
  report("First start, creating the database", `${Math.round(performance.now() - before)} ms`);

  const starts: number[] = [];
  const firstTurns: number[] = [];
  for (let count = 0; count < RESTARTS; count++) {
    await gateway.kill("SIGTERM");
    starts.push(await timed(() => gateway.restart()));
    firstTurns.push(await timed((id) => plainTurn(chatWith(gateway), id)));
  }
  report("Start to ready, with Postgres's start", `p50 ${Math.round(percentile(starts, 0.5))} ms`);
  report("The first turn after a start", `p50 ${Math.round(percentile(firstTurns, 0.5))} ms`);
};
