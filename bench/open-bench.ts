import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus, loadavg } from "node:os";
import { join } from "node:path";
import { configFor, startGateway } from "../e2e/support/index.ts";
import type { Bench } from "./measure.ts";
import type { Options } from "./options.ts";
import { QUICK } from "./size.ts";

/** Says what the figures come from, and starts the model. */
export async function openBench({ nodeOptions }: Options): Promise<Bench & Disposable> {
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}, ` +
      `load average ${loadavg()[0]?.toFixed(1)} before the start` +
      (QUICK ? ", quick sizes" : "") +
      (nodeOptions ? `, gateway run with ${nodeOptions}` : ""),
  );
  const model = fork(join(import.meta.dirname, "model-process.ts"));
  const [url] = (await once(model, "message")) as [string];
  return {
    modelUrl: url,
    nodeOptions,
    start: (overrides, options) =>
      startGateway({
        privatePostgres: true,
        config: configFor({ url }, overrides),
        ...options,
        env: { NODE_OPTIONS: nodeOptions, ...options?.env },
      }),
    report: (name, figure) => console.log(`  ${name.padEnd(45)} ${figure}`),
    [Symbol.dispose]: () => void model.kill(),
  };
}
