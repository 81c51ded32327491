export { configFor, type Config } from "./config.ts";
export { privateDatabaseUrl } from "./database.ts";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
export { type ModelRequest, withoutTime } from "./model-request.ts";
export { type Model, type Reply, type Script, startModel } from "./model.ts";
export { type Hosted, startHosted } from "./providers/hosted.ts";
export { finished, turn, watch, type Watcher } from "./sessions.ts";
export { gate, soon, until } from "./waiting.ts";
