import * as z from "zod";
import { THINKING_LEVELS, type ThinkingLevel } from "./choices.ts";
import type { Approval } from "./approvals.ts";
import {
  agentIdSchema,
  idempotencyKeySchema,
  idSchema,
  type Page,
  pageInput,
  positionSchema,
  sessionKeySchema,
  type Usage,
  timeZoneSchema,
} from "./common.ts";
import { FILES_PER_MESSAGE } from "./files.ts";
import type { DurableEvent } from "./events.ts";
import type { Message, TranscriptItem } from "./messages.ts";
import type { Task } from "./tasks.ts";
import type { ToolInfo } from "./tools.ts";

export const SESSION_KINDS = ["main", "direct", "group", "subagent", "automation", "other", "replay"] as const;
export type SessionKind = (typeof SESSION_KINDS)[number];

/** From the narrowest to the widest. */
export const VISIBILITY_SCOPES = ["self", "tree", "agent", "all"] as const;
export type VisibilityScope = (typeof VISIBILITY_SCOPES)[number];

export interface Session {
  sessionKey: string;
  agentId: string;
  kind: SessionKind;
  label: string | null;
  /** What to call it: its label, its agent's id for a main session, or else the start of its first message, redacted. */
  title: string;
  /** The first 160 characters of the latest thing said, redacted. Null for an incognito session. */
  lastLine: string | null;
  /** It is reset when its current run ends. */
  resetPending: boolean;
  parentSessionKey: string | null;
  /** 0 for a session that no other spawned. */
  depth: number;
  hasChildren: boolean;
  incognito: boolean;
  pinned: boolean;
  archived: boolean;
  ownerId: string | null;
  /** The name of the person whose session it is. */
  personName: string | null;
  /** The session's own choice of model, in place of its agent's. */
  model: string | null;
  thinking: ThinkingLevel | null;
  state: "idle" | "running" | "waiting";
  usage: Usage;
  cost: number;
  createdAt: string;
  lastActive: string;
}

export interface SessionStatus {
  session: Session;
  /** As `session.state`, or `stalled` when a run has shown no progress for `limits.stalledSeconds`. */
  state: Session["state"] | "stalled";
  /** The model that the next run will use. */
  model: string | null;
  /** The model of the run that is executing, which keeps it whatever is chosen meanwhile. */
  runningModel: string | null;
  context: { usedTokens: number; windowTokens: number | null };
  queued: number;
  /** The latest tasks that ran in this session or that it asked for. */
  tasks: Task[];
}

/** The work that goes on for a session in others: in those beneath it, and in those that it has sent a message. */
export interface Delegated {
  /** Each with the title of its session. */
  runs: { task: Task; title: string }[];
  /** The oldest that those runs wait for. */
  approvals: Approval[];
  hasMore: boolean;
}

export interface History extends Page<TranscriptItem> {
  /** Where, among this page's items, the model's context was summarized. */
  compactions: Extract<DurableEvent, { type: "compaction" }>[];
  /** Pass to `sessions.events` to follow on from this page with nothing missed. */
  lastEventId: string;
  /** The caller's role sees credentials masked. */
  redacted: boolean;
}

/** What the session's next request to its model would hold. */
export interface ModelView {
  model: string | null;
  thinking: ThinkingLevel;
  systemPrompt: string;
  tools: ToolInfo[];
  messages: Message[];
  estimatedTokens: number;
  windowTokens: number | null;
}

export interface SearchHit {
  sessionKey: string;
  /** The session's. */
  title: string;
  messageId: string;
  role: TranscriptItem["role"];
  /** Redacted plain text. */
  snippet: string;
  /** The matches, as `[start, end)` offsets into the snippet. */
  highlights: [number, number][];
  at: string;
}

export interface SearchResults {
  results: SearchHit[];
  /** Set if there are more hits. Pass it as `cursor`, with the same query. */
  nextCursor: string | null;
}

export interface VisibilityExplanation {
  visible: boolean;
  scope: VisibilityScope;
  reason: string;
}

const labelSchema = z.string().trim().min(1).max(200);
const messageSchema = z.string().refine((text) => text.trim() !== "", "a message cannot be empty");
const modelRefSchema = z.string().min(1).max(200);

export const sessionInput = z.object({ sessionKey: sessionKeySchema });
export type SessionInput = z.output<typeof sessionInput>;

export const sendInput = z.strictObject({
  sessionKey: sessionKeySchema,
  /** Text for the model, or a chat command such as `/stop`. */
  message: messageSchema,
  /** Each has its bytes in base64. All must fit in `limits.requestBytes`. */
  images: z
    .array(
      z.strictObject({
        mimeType: z.enum(["image/png", "image/jpeg", "image/gif", "image/webp"]),
        data: z.base64().min(1),
      }),
    )
    .max(20)
    .optional(),
  /** Uploads from `POST /v1/files`, for the agent to read. */
  files: z
    .array(z.strictObject({ fileId: idSchema, name: z.string().min(1).max(255) }))
    .max(FILES_PER_MESSAGE)
    .optional(),
  /** While a run is live, `steer` joins it after its current tool calls; `queue` waits for it to end. */
  mode: z.enum(["queue", "steer"]).optional(),
  /** The session's model from now on. `default` returns to its agent's. */
  model: modelRefSchema.optional(),
  /** The sender's, in which the model is told the time. */
  timeZone: timeZoneSchema.optional(),
  /** Becomes the task's kind. */
  source: z.literal("cli").optional(),
  /** False if nobody is there to answer, so that the model gets no `ask_user`, and the message answers no question. */
  interactive: z.boolean().optional(),
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type SendInput = z.output<typeof sendInput>;

export const createSessionInput = z.strictObject({
  agentId: agentIdSchema,
  label: labelSchema.optional(),
  /** Only this key can read it. It is not indexed, and its tasks and audit rows hold none of its words. */
  incognito: z.boolean().default(false),
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type CreateSessionInput = z.output<typeof createSessionInput>;

export const listSessionsInput = z.object({
  agentId: agentIdSchema.optional(),
  kinds: z.array(z.enum(SESSION_KINDS)).max(SESSION_KINDS.length).optional(),
  /** Only those that were active this lately. */
  activeMinutes: z.number().positive().max(1e8).optional(),
  label: labelSchema.optional(),
  search: z.string().max(200).optional().describe("Part of a key or title"),
  /** The archived ones, in place of the others. */
  archived: z.boolean().default(false),
  /** A key lists its children; null lists the sessions that have no parent in the caller's sight. */
  parentSessionKey: sessionKeySchema.nullable().optional(),
  limit: pageInput.limit,
  cursor: z.string().max(1000).nullish(),
});
export type ListSessionsInput = z.output<typeof listSessionsInput>;

/** Pages run from the newest back; the items of a page are in the order they were written. */
export const historyInput = sessionInput.extend(pageInput);
export type HistoryInput = z.output<typeof historyInput>;

/** Without `lastEventId` the stream starts at the beginning of the session. */
export const eventsInput = sessionInput.extend({
  /** From `sessions.history` or the last event. Without it, the stream starts at the beginning. */
  lastEventId: positionSchema.nullish(),
});
export type EventsInput = z.output<typeof eventsInput>;

export const outputInput = sessionInput.extend({
  /** The `id` of an item of `sessions.history`. */
  messageId: positionSchema,
});
export type OutputInput = z.output<typeof outputInput>;

/** `messageId` names a message or any part of its reply. Without `message`, it is asked again as it was. */
export const forkInput = outputInput.extend({
  ...sendInput.pick({ timeZone: true, interactive: true, idempotencyKey: true }).shape,
  /** New words. Without them, the message is asked again as it was. */
  message: messageSchema.optional(),
});
export type ForkInput = z.output<typeof forkInput>;

export const searchInput = z.object({
  query: z.string().trim().min(1).max(500),
  /** Searches only this session. */
  sessionKey: sessionKeySchema.optional(),
  /** At most `limits.searchMaxHits`. Default: `limits.searchHits`. */
  limit: z.int().min(1).optional(),
  cursor: z.string().max(100).nullish().describe("The nextCursor of the page before"),
});
export type SearchInput = z.output<typeof searchInput>;

/** Null clears a field. */
export const patchSessionInput = z.strictObject({
  sessionKey: sessionKeySchema,
  label: labelSchema.nullable().optional(),
  pinned: z.boolean().optional(),
  archived: z.boolean().optional(),
  ownerId: labelSchema.nullable().optional(),
  model: modelRefSchema.nullable().optional(),
  thinking: z.enum(THINKING_LEVELS).nullable().optional(),
  /** What the caller last read. If either has changed since, the patch is refused as a conflict. */
  base: z.strictObject({ label: z.string().nullable(), ownerId: z.string().nullable() }).optional(),
});
export type PatchSessionInput = z.output<typeof patchSessionInput>;

export const spawnInput = z.strictObject({
  /** The parent. */
  sessionKey: sessionKeySchema,
  message: messageSchema,
  /** Another agent, if `subagents.allowAgents` names it. Default: the parent's. */
  agentId: agentIdSchema.optional(),
  label: labelSchema.optional(),
  /** In place of `subagents.model`. */
  model: modelRefSchema.optional(),
  /** In place of `subagents.runTimeoutSeconds`. */
  runTimeoutSeconds: z.number().min(0).max(604_800).optional(),
  idempotencyKey: idempotencyKeySchema.optional(),
});
export type SpawnInput = z.output<typeof spawnInput>;

export const explainVisibilityInput = z.object({ sessionKey: sessionKeySchema, targetSessionKey: sessionKeySchema });
export type ExplainVisibilityInput = z.output<typeof explainVisibilityInput>;
