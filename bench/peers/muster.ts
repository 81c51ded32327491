import type { Gateway } from "../../e2e/support/index.ts";
import type { Bench } from "../measure.ts";
import { LONG_WINDOW, LOOKUP, writeSources } from "../real-runs.ts";
import { openClawApi, type System } from "./system.ts";

/** With the tool, the files and the window that the real-shaped runs need. */
export async function startForRealRuns(bench: Bench): Promise<Gateway> {
  const models = [{ id: "small", contextWindow: LONG_WINDOW, maxTokens: 4000 }];
  const gateway = await bench.start({
    models: { providers: { local: { models } } },
    tools: { custom: { lookup: LOOKUP } },
  });
  await writeSources(gateway.workspace("main"));
  return gateway;
}

export async function startMuster(bench: Bench): Promise<System> {
  const gateway = await startForRealRuns(bench);
  return {
    ...openClawApi(gateway),
    doesRealRuns: true,
    start: gateway.restart,
    stop: () => gateway.kill("SIGTERM").then(() => {}),
    pids: () => [gateway.pid],
    [Symbol.asyncDispose]: gateway.stop,
  };
}
