import type { App } from "../kernel/context.ts";
import { indexRestedNames } from "../sessions/names.ts";
import { totalHours } from "../tasks/hour-totals.ts";
import { repeat } from "./repeat.ts";

const EVERY_MS = 60_000;

/** Prepares what makes charts and searches quick. They are exact without it, since they read the rest as it is. */
export function startIndexer(app: App): void {
  repeat(app, EVERY_MS, "Indexing failed", async (stop) => {
    await totalHours(app, stop);
    await indexRestedNames(app, stop);
  });
}
