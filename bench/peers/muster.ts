import type { Bench } from "../measure.ts";
import { openClawApi, type System } from "./system.ts";

export async function startMuster(bench: Bench): Promise<System> {
  const gateway = await bench.start();
  return {
    ...openClawApi(gateway),
    start: gateway.restart,
    stop: () => gateway.kill("SIGTERM").then(() => {}),
    pids: () => [gateway.pid],
    [Symbol.asyncDispose]: gateway.stop,
  };
}
