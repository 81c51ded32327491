import { chatWith, plainTurn } from "../calls.ts";
import { CLIENTS, type Scenario, throughput } from "../measure.ts";
import { megabytes, sampleDuring, treePss } from "../pss.ts";

export const run: Scenario = async ({ start, report }) => {
  if (process.platform !== "linux") return report("Memory", "not measured: PSS needs Linux");
  await using gateway = await start();
  const chat = chatWith(gateway);

  await plainTurn(chat, 0);
  report("Memory after the first turn, with Postgres", megabytes(await treePss(gateway.pid)));

  const load = throughput((id) => plainTurn(chat, id));
  const samples = await sampleDuring(load, () => treePss(gateway.pid));
  report(`Peak memory, ${CLIENTS} clients, with Postgres`, megabytes(Math.max(...samples)));
};
