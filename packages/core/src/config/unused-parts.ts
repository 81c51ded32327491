// A fault in a part of the config that nothing uses weakens no guard. So that part is left out, with a warning, and is
// refused only once it comes into use.
import type { ConfigDocument } from "@muster/protocol";
import { CHANNEL_NAMES } from "../channels/registry.ts";
import type { Path } from "./config-error.ts";
import { nearestName } from "./foreign-keys.ts";

export interface Unused {
  path: Path;
  why: string;
}

/** OpenClaw's names for wire formats that Muster lacks. */
const OTHER_APIS =
  /^(?:azure-|bedrock-|github-copilot|google-(?:vertex|gemini-cli)|openai-(?:chatgpt|codex)|pi-messages)/;

function valueAt(document: unknown, path: Path): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], document);
}

function isOff(block: unknown): boolean {
  return valueAt(block, ["enabled"]) === false;
}

function usesSandbox(written: ConfigDocument): boolean {
  const agents = ["list", "entries"].flatMap((key) => Object.values(valueAt(written, ["agents", key]) ?? {}));
  const blocks = [written.agent, valueAt(written, ["agents", "defaults"]), ...agents];
  return blocks.some((block) => (valueAt(block, ["sandbox", "mode"]) ?? "off") !== "off");
}

/** The part to leave out for a fault at `path`, or null if the fault refuses the config. */
export function unusedPart(written: ConfigDocument, path: Path): Unused | null {
  const at = (depth: number, ...keys: Path): unknown => valueAt(written, [...path.slice(0, depth), ...keys]);
  const upTo = (depth: number, why: string): Unused => ({ path: path.slice(0, depth), why });
  const [top, , third] = path;
  const [last, value] = [path.at(-1), at(path.length)];

  const channel = top === "bindings" && at(2, "match", "channel");
  if (typeof channel === "string" && !nearestName(channel, CHANNEL_NAMES))
    return upTo(2, `Muster does not have the channel "${channel}"`);
  const account = third === "accounts" ? 4 : 2;
  const isOurs = top === "channels" && CHANNEL_NAMES.some((name) => name === path[1]);
  if (isOurs && path.length > account && (isOff(at(2)) || isOff(at(account))))
    return upTo(account + 1, "Muster cannot use it, and the account is off");
  if (top === "mcp" && path.length >= 3 && isOff(at(3))) return upTo(3, "Muster cannot use it, and it is off");
  if (top === "gateway" && last === "tls" && isOff(value)) return upTo(2, "it is off");
  if (top === "session" && last === "sendPolicy" && !/deny/i.test(JSON.stringify(value)))
    return upTo(2, "it denies nothing");
  if (top === "models" && last === "api" && OTHER_APIS.test(String(value)))
    return upTo(path.length, `Muster does not speak "${String(value)}", so these models may not work`);
  if (top === "models" && last === "baseUrl" && value === "") return upTo(path.length, "it is empty");

  if (top !== "agent" && top !== "agents") return null;
  const sandbox = path.indexOf("sandbox");
  if (sandbox > 0 && ["docker", "backend"].includes(String(path[sandbox + 1])) && !usesSandbox(written))
    return upTo(sandbox + 3, "Muster cannot use it, and no agent has a sandbox");
  // OpenClaw finds the program by itself, and has none of the keys that describe one.
  const isOpenClaws = at(-1, "acp") || ["command", "args", "env"].every((key) => at(-1, key) === undefined);
  if (path.at(-2) === "runtime" && last === "command" && isOpenClaws)
    return upTo(-1, "the agent runs Muster's own loop until runtime.command names its ACP program");
  return null;
}
