/* oxlint-disable no-restricted-imports -- Deprecated: import these from their own files. */
export type { InboundMessage, InboundOutcome } from "../channels/adapter.ts";
export { findAccount } from "../channels/registry.ts";
export type { ChannelAccount } from "./config.ts";
