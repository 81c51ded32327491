import { getCanvas, subscribeToCanvas } from "@muster/core";
import { sessionInput } from "@muster/protocol";
import { paced, procedure } from "./procedure.ts";

export const canvasRouter = {
  /** A session's canvas. A viewer gets it redacted. */
  get: procedure.input(sessionInput).query(({ ctx, input }) => getCanvas(ctx, input)),
  /** The canvas's revision, at once and after each change. */
  changes: procedure
    .input(sessionInput)
    .subscription(({ ctx, input, signal }) => paced(ctx, signal, (stop) => subscribeToCanvas(ctx, input, stop))),
};
