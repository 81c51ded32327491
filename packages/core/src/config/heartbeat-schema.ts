import { z } from "zod";
import { CHANNEL_NAMES } from "../channels/registry.ts";
import { timeZoneNamed } from "../kernel/clock.ts";
import type { Heartbeat } from "../kernel/config.ts";
import type { Warn } from "./config-error.ts";
import { ignored } from "./foreign-keys.ts";
import { field, type Located } from "./spellings.ts";

const PROMPT =
  "This is a heartbeat. If the workspace has a HEARTBEAT.md, read it and do what it says. " +
  "Do not repeat old tasks from earlier chats. If nothing needs attention, reply NO_REPLY.";
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const YEAR_SECONDS = 366 * 86_400;

const text = z.string().trim().min(1).optional();
const clockTime = z.string().regex(/^(?:[01]?\d|2[0-3]):[0-5]\d$|^24:00$/, 'expected a time such as "08:30"');

export const heartbeatSchema = z.looseObject({
  every: z.coerce
    .string()
    .trim()
    .toLowerCase()
    .regex(/^\d+$|^(?:\d+(?:\.\d+)?(?:ms|[smhd]))+$/, 'expected a time such as "30m" or "1h30m"')
    .optional()
    .describe("The interval, such as `1h30m`. `0m` is off. Default: `30m`"),
  prompt: text.describe("What the agent is sent. Default: to follow `HEARTBEAT.md`"),
  target: text.describe(
    "Where a reply goes: `owner` for the owner who wrote last, `none`, or a channel together with `to`. " +
      "Default: `owner`",
  ),
  to: z.coerce.string().optional().describe("The chat's id at that channel"),
  accountId: text.describe("The account at that channel. Default: `default`"),
  activeHours: z
    .strictObject({
      start: clockTime.default("00:00").describe("When it starts to beat"),
      end: clockTime.default("24:00").describe("When it stops"),
      timezone: text.describe("An IANA name. Default: `userTimezone`"),
    })
    .optional()
    .describe("The part of the day in which it beats"),
  session: text.describe("The session that it runs in. Default: `main`"),
  isolatedSession: z.boolean().optional().describe("A fresh session for each beat"),
  model: text.describe("In place of the agent's. Each beat then has a fresh session"),
  timeoutSeconds: z.int().min(1).max(YEAR_SECONDS).optional().describe("How long a beat may take. Default: 600"),
  directPolicy: z.enum(["allow", "block"]).optional().describe("`block` sends nothing to a direct chat"),
  ...ignored(["lightContext", "includeReasoning", "ackMaxChars", "agentId", "suppressToolErrorWarnings"]),
});

type Block = z.output<typeof heartbeatSchema>;

function secondsOf(every: string): number {
  const parts = [...every.matchAll(/([\d.]+)([a-z]*)/g)];
  return Math.ceil(parts.reduce((sum, [, count, unit]) => sum + Number(count) * (UNIT_SECONDS[unit ?? ""] ?? 60), 0));
}

function minutesOf(time: string): number {
  const [hours = 0, minutes = 0] = time.split(":").map(Number);
  return hours * 60 + minutes;
}

/** OpenClaw writes a chat as its id, or as `user:<id>` or `channel:<id>`. A Telegram group's id is negative. */
export function chatNamed(to: string): { kind: "direct" | "group"; id: string } {
  const [, prefix = "", id = to] = /^(?:(?:telegram|discord|slack):)?(?:(user|channel|group):)?(.+)$/.exec(to) ?? [];
  return {
    kind: prefix === "channel" || prefix === "group" || /^-|^[CG][A-Z\d]{8,}$/.test(id) ? "group" : "direct",
    id,
  };
}

function resolveTarget(blocks: Located<Block>[], block: Block, warn: Warn): Heartbeat["target"] {
  const { target = "owner", to, accountId: account = "default", directPolicy } = block;
  const path = field(blocks, "target").at(-1)?.path ?? [];
  const channel = CHANNEL_NAMES.find((name) => name === target);
  const chosen = channel && to ? { channel, account, ...chatNamed(to) } : "owner";
  if (target === "none" || (directPolicy === "block" && (chosen === "owner" || chosen.kind === "direct")))
    return "none";
  // A heartbeat has the owners' memory, and whoever wrote last may be a stranger.
  if (target === "last") warn(path, "it goes to the owner who wrote last, and never to another sender or a group");
  else if (!channel && target !== "owner")
    warn(path, `Muster has no channel "${target}", so it goes to an owner's chat`);
  return chosen;
}

/** Of two values the later wins. `modelNamed` resolves an alias. */
export function resolveHeartbeat(
  agentId: string,
  blocks: Located<Block>[],
  modelNamed: (name: Located<string>) => string | null,
  warn: Warn,
): Heartbeat | null {
  const block: Block = Object.assign({}, ...blocks.map(({ value }) => value));
  const { every = "30m", prompt = PROMPT, activeHours: hours, session = "main", timeoutSeconds = 600 } = block;
  const everySeconds = Math.min(secondsOf(every), YEAR_SECONDS);
  if (blocks.length === 0 || everySeconds === 0) return null;
  const named = field(blocks, "model").at(-1);
  const model = named ? modelNamed(named) : null;
  const zone = hours?.timezone ?? "user";
  if (!["user", "local"].includes(zone) && !timeZoneNamed(zone))
    warn(field(blocks, "activeHours").at(-1)?.path ?? [], `"${zone}" is not a time zone, so userTimezone counts`);
  const ownKey = `agent:${agentId}:${session.replace(/^agent:[^:]*:/, "")}`;
  return {
    everySeconds,
    prompt,
    target: resolveTarget(blocks, block, warn),
    activeHours: hours
      ? { start: minutesOf(hours.start), end: minutesOf(hours.end), timeZone: timeZoneNamed(zone) }
      : null,
    sessionKey: block.isolatedSession || model ? null : ownKey,
    model,
    timeoutSeconds,
  };
}
