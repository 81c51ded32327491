export { headAndTail, headOf } from "./cut-text.ts";
export { connect as connectToDocker } from "./docker/engine.ts";
export { DockerSandboxes } from "./docker/sandboxes.ts";
export { MissingPath } from "./files/near-path.ts";
export { WORKSPACE_MOUNT } from "./files/workspace.ts";
export { LOCKED_RULE } from "./files/guard.ts";
export { hostSandbox, hostWorkdir } from "./host/host-sandbox.ts";
export { OutputBuffer } from "./output-buffer.ts";
export type { ExecRequest, Sandbox } from "./sandbox.ts";
