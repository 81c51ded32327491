import { setTimeout as sleep } from "node:timers/promises";
import type { Gateway, GatewayOptions } from "../e2e/support/index.ts";

/** For a gateway whose stalls are to be measured. */
export function withStallProbe(nodeOptions = ""): GatewayOptions {
  const probe = new URL("stall-probe.mjs", import.meta.url);
  return { privatePostgres: true, env: { NODE_OPTIONS: `${nodeOptions} --import ${probe.href}` } };
}

/** The most CPU time, in ms, that one turn of the gateway's event loop took during `work`. */
export async function longestStall(gateway: Gateway, work: () => Promise<unknown>): Promise<number> {
  await askProbe(gateway);
  await work();
  return askProbe(gateway);
}

async function askProbe(gateway: Gateway): Promise<number> {
  const printed = gateway.output().length;
  process.kill(gateway.pid, "SIGUSR2");
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(1)) {
    const [, ms] = /stall ([\d.]+) ms/.exec(gateway.output().slice(printed)) ?? [];
    if (ms) return Number(ms);
  }
  throw new Error("The gateway does not answer");
}
