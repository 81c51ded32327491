import type { App } from "@muster/core";
import { jsonExcess, MusterError } from "@muster/protocol";

export function checkJsonSize(app: App, json: unknown): void {
  const excess = jsonExcess(json, app.config.current.limits);
  if (excess)
    throw new MusterError("invalid_request", `The JSON ${excess.fault} (${excess.rule}).`, { rule: excess.rule });
}
