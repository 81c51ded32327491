import { setTimeout as sleep } from "node:timers/promises";
import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";

/** Does a round now, and again after each rest, until the gateway stops. `failure` is logged for a round that throws. */
export function repeat(app: App, restMs: number, failure: string, round: (stop: AbortSignal) => Promise<void>): void {
  const stop = new AbortController();
  async function loop(): Promise<void> {
    do {
      await round(stop.signal).catch((error: unknown) => {
        if (!isDatabaseAway(error)) logFailure(app, failure, error);
      });
    } while (await sleep(restMs, true, { signal: stop.signal }).catch(() => false));
  }
  const ended = loop();
  app.onStop(() => {
    stop.abort();
    return ended;
  });
}
