export { describeModel } from "./models.ts";
export { defaultModel, providerKeyVariables } from "./providers.ts";
export { preloadModel, runLoop } from "./run-loop.ts";
export * from "./types.ts";
export { runAcp, runRpcLoop } from "./program/lazy.ts";
export type { AcpRequest, Program } from "./program/types.ts";
export { describeProviders } from "./endpoint.ts";
export { knownModels } from "./known-models.ts";
export { priceOf } from "./price.ts";
