// What one of OpenClaw's jobs becomes: whose it is, where it runs, and where its results go.
import { MusterError, parseInput, type Schedule } from "@muster/protocol";
import { z } from "zod";
import { jobScheduleSchema, scheduleOfJob } from "../automations/openclaw-job.ts";
import { firstTime } from "../automations/schedule.ts";
import { findAccount } from "../channels/registry.ts";
import { chatNamed } from "../config/heartbeat-schema.ts";
import { hostTimeZone } from "../kernel/clock.ts";
import type { AgentConfig, ChatAddress, Config } from "../kernel/config.ts";
import { mainSessionKey } from "../sessions/session-keys.ts";
import {
  addressOf,
  type ChatSender,
  groupOf,
  isOwnerHere,
  type Origin,
  type People,
  type Place,
  placeTurn,
  writerOf,
} from "./place-turn.ts";
import type { Turn } from "./read-turns.ts";

export type Chat = ChatAddress & { kind: "direct" | "group" };

export interface Plan {
  message: string;
  schedule: Schedule;
  /** Null if it is paused. */
  next: number | null;
  timeoutSeconds: number | null;
  /** Null leaves the tools to the policy. */
  tools: string[] | null;
  /** Null for a fresh session each time. An asker's has the session in which they asked, even if it is `isolated`. */
  place: Place | null;
  isolated: boolean;
  chat: Chat | "owner" | null;
  /** Whose rights it has. Null for those of the one who imports it. */
  asker: ChatSender | null;
  /** What is done otherwise than in OpenClaw. */
  notes: string[];
}

const text = z.string().trim().nullish();

export const jobSchema = z.looseObject({
  id: z.string(),
  name: text,
  agentId: text,
  /** Set on the jobs that OpenClaw and its plugins make for themselves. */
  declarationKey: text,
  enabled: z.boolean().default(true),
  scratch: z.string().nullish(),
  payload: z.looseObject({ kind: text }),
});
export type Job = z.output<typeof jobSchema>;

const detailsSchema = z.object({
  schedule: jobScheduleSchema.extend({ anchorMs: z.number().optional() }),
  sessionKey: text,
  sessionTarget: text,
  trigger: z.null("Muster has no condition scripts").optional(),
  payload: z.object({
    kind: z.enum(["agentTurn", "systemEvent"], "Muster schedules messages to an agent, and no commands or scripts"),
    message: z.string().trim().max(20_000).optional(),
    text: z.string().trim().max(20_000).optional(),
    model: text,
    timeoutSeconds: z.number().min(0).max(86_400).optional(),
    toolsAllow: z.array(z.string()).optional(),
    /** Then the list is only what the config allowed at that time. */
    toolsAllowIsDefault: z.boolean().optional(),
    // Earlier releases kept the delivery here.
    deliver: z.boolean().optional(),
    channel: text,
    to: text,
  }),
  delivery: z
    .object({ mode: text, channel: text, accountId: text, to: text, threadId: z.coerce.string().nullish() })
    .nullish(),
  owner: z.object({ sessionKey: text, accountId: text }).optional(),
  createdAtMs: z.number().optional(),
  createdActor: z.object({ source: text }).optional(),
  toolsAllowProvenance: z.object({ callerOrigin: z.object({ channel: text }).optional() }).optional(),
});
type Details = z.output<typeof detailsSchema>;

function chatAt({ channel, account, senderId }: ChatSender, kind: Chat["kind"], threadId?: string | null): Chat {
  return { channel, account, kind, id: threadId ? `${senderId}:topic:${threadId}` : senderId };
}

/** The chat that it names, or null if Muster cannot reach that. Undefined if it names none. */
function targetOf(config: Config, { delivery, payload }: Details): Chat | null | undefined {
  const { channel: named, to } = delivery ?? payload;
  if (!to) return undefined;
  const configured = [...new Set(config.channels.map((each) => each.channel))];
  const [, prefix = configured.length === 1 ? configured[0] : undefined] =
    /^(?!user:|channel:|group:)([a-z]+):/.exec(to) ?? [];
  const { kind, id: whole } = chatNamed(to);
  const [id = "", threadId = delivery?.threadId] = whole.split(/:(?:topic:)?/);
  const channel = named && named !== "last" ? named : prefix;
  const address = addressOf(config, kind, { channel, account: delivery?.accountId ?? undefined, id });
  return address && findAccount(config.channels, address)
    ? chatAt(address, kind, kind === "group" ? threadId : null)
    : null;
}

/** OpenClaw's `createdActor` is whoever began the session. So the asker is the writer of the turn that made the job. */
function originOf({ owner, sessionKey, createdAtMs = 0, delivery }: Details, turns: Turn[]): Origin {
  const session = (owner?.sessionKey ?? sessionKey ?? "main").replace(/^agent:[^:]+:/, "");
  const turn = turns.findLast((each) => each.session === session && Date.parse(each.asked.at) <= createdAtMs);
  const wasOpen = turn && (!turn.reply || createdAtMs <= Date.parse(turn.reply.at));
  if (wasOpen && (owner?.sessionKey ?? sessionKey)) return turn;
  return { session, route: { channel: delivery?.channel ?? "", account: owner?.accountId ?? undefined } };
}

function cameByChat({ createdActor, toolsAllowProvenance }: Details): boolean {
  return createdActor?.source === "channel" || Boolean(toolsAllowProvenance?.callerOrigin?.channel);
}

/** An interval keeps its beat. */
function nextTimeOf(schedule: Schedule, anchor: number | undefined, now: number): number | null {
  const first = firstTime(schedule, now);
  if (schedule.kind !== "interval" || anchor === undefined) return first;
  const every = schedule.everySeconds * 1000;
  return anchor + Math.max(0, Math.floor((now - anchor) / every) + 1) * every;
}

/** Throws `invalid_request` with the reason if the job cannot come. */
export function planJob(people: People, agent: AgentConfig, job: Job, turns: Turn[], now: number): Plan {
  const { config } = people;
  const details = parseInput(detailsSchema, job);
  const { payload, delivery, sessionTarget } = details;
  const message = payload.message || payload.text;
  if (!message) throw new MusterError("invalid_request", "it has no message.");
  const schedule = scheduleOfJob(details.schedule, agent.userTimezone ?? hostTimeZone());
  const next = nextTimeOf(schedule, details.schedule.anchorMs, now);

  const origin = originOf(details, turns);
  const [writer, group] = [writerOf(origin), groupOf(config, origin)];
  const sender = writer ? addressOf(config, "direct", writer) : null;
  const from = group
    ? group.address && chatAt(group.address, "group", group.threadId)
    : sender && chatAt(sender, "direct");
  const isOperators = origin.isOwner ?? !cameByChat(details);
  const isOwners = !group && (writer ? sender !== null && isOwnerHere(people, sender) : isOperators);
  const mode = delivery?.mode ?? (payload.deliver === false ? "none" : "announce");
  const target = targetOf(config, details);
  const isMain = sessionTarget === "main";
  const speaks = mode === "announce" || (isMain && mode !== "webhook");
  const chat = speaks ? (target === undefined ? (from ?? "owner") : target) : null;
  // A sender's work goes on only while their chat lets them in, so it is theirs only if it answers there.
  const answersAsker = from && findAccount(config.channels, from) && JSON.stringify(chat) === JSON.stringify(from);
  const asker = answersAsker ? sender : null;
  const isUnowned = !asker && !isOwners;
  const isLost = speaks && !chat;
  const main: Place = { key: mainSessionKey(agent.id), kind: "main", guest: false, starter: null };

  const notes = [
    isUnowned && "it is paused, since it was asked for in a group or by no known owner, and now has your rights",
    isLost && "it is paused, since Muster has no account for the chat that got its results",
    mode === "webhook" && "its results are no longer posted to a webhook",
    sessionTarget?.startsWith("session:") && !asker && "each firing has a fresh session",
    payload.model && payload.model !== agent.model && `it runs on the agent's model, not on ${payload.model}`,
  ];
  const { toolsAllow: tools = ["*"], toolsAllowIsDefault, timeoutSeconds = 0 } = payload;
  return {
    message,
    schedule,
    next: job.enabled && !isUnowned && !isLost ? next : null,
    timeoutSeconds: Math.ceil(timeoutSeconds) || null,
    tools: toolsAllowIsDefault || tools.includes("*") ? null : tools,
    place: asker ? placeTurn(people, agent.id, origin) : isMain ? main : null,
    isolated: asker !== null && isOwners && sessionTarget === "isolated",
    chat,
    asker,
    notes: notes.filter((note) => typeof note === "string").filter(Boolean),
  };
}
