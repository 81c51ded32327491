import { agentIdSchema, listSessionsInput, MusterError, searchInput, sessionKeySchema } from "@muster/protocol";
import { z } from "zod";
import { listSessionsFor } from "../../sessions/list.ts";
import { patchSession } from "../../sessions/patch.ts";
import { searchSessions } from "../../sessions/search/search.ts";
import { getSharedHistory } from "../../sessions/shared-history.ts";
import { getSessionStatus } from "../../tasks/session-status.ts";
import type { Tool } from "../tool.ts";
import { briefTask, scopedResult, targetKey } from "./session-replies.ts";

const offset = z.int().min(0).max(1_000_000).optional();

const listParameters = z.strictObject({
  /** Only sessions of these kinds. */
  kinds: listSessionsInput.shape.kinds,
  /** Only those that were active this lately. */
  activeMinutes: listSessionsInput.shape.activeMinutes,
  /** Only those with this label. */
  label: listSessionsInput.shape.label,
  /** Only this agent's. */
  agentId: agentIdSchema.optional(),
  search: listSessionsInput.shape.search,
  /** The archived ones, in place of the others. */
  archived: z.boolean().optional(),
  /** At most `limits.sessionListMaxRows`. Default: `limits.sessionListRows`. */
  limit: z.int().min(1).optional(),
  /** The rows to skip. */
  offset,
});

/**
 * What a session can see is set by `tools.sessions.visibility`, and each session tool gives the scope that applied as
 * `visibility`. In their parameters, a bare name such as `main` means a session of the caller's agent, and `current`
 * means the caller.
 */
export const sessionsListTool: Tool<z.infer<typeof listParameters>> = {
  name: "sessions_list",
  description: "List the sessions that you can see: pinned first, then the most recently active.",
  parameters: listParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  rehearsable: true,
  changes: () => false,
  parallel: true,
  async execute(params, call) {
    const { sessionListRows, sessionListMaxRows } = call.limits;
    const { limit = sessionListRows, archived = false, offset: skip = 0 } = params;
    if (limit > sessionListMaxRows) {
      throw new MusterError("invalid_request", `limit: at most ${sessionListMaxRows} (limits.sessionListMaxRows).`);
    }
    const input = { ...params, limit, archived, offset: skip };
    const { items, hasMore } = await listSessionsFor(call.ctx, call.site.session, input);
    const sessions = items.map(
      ({ sessionKey, agentId, kind, label, state, lastActive, parentSessionKey, pinned, ownerId }) => ({
        sessionKey,
        key: sessionKey,
        agentId,
        kind,
        state,
        lastActive,
        ...(label && { label }),
        ...(parentSessionKey && { parentSessionKey }),
        ...(pinned && { pinned }),
        ...(ownerId && { ownerId }),
      }),
    );
    return scopedResult(call, { count: sessions.length, sessions, hasMore });
  },
};

const searchParameters = z.strictObject({ ...searchInput.shape, cursor: z.string().max(100).optional() });

/**
 * A hit holds every word of the query. There are no operators or phrases. English is stemmed, and case, width and Latin
 * accents are ignored. Three letters or more match a word's start, identifiers match by their parts, and Chinese,
 * Japanese, Korean and Thai match by pairs of characters.
 */
export const sessionsSearchTool: Tool<z.infer<typeof searchParameters>> = {
  name: "sessions_search",
  description: "Search the transcripts that you can see for messages with all of these words, or starts of words.",
  parameters: searchParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  quotesTranscripts: true,
  rehearsable: true,
  changes: () => false,
  parallel: true,
  async execute(params, call) {
    const sessionKey = params.sessionKey && targetKey(call, params.sessionKey);
    return scopedResult(call, await searchSessions(call.ctx, { ...params, sessionKey }));
  },
};

const historyParameters = z.strictObject({
  sessionKey: sessionKeySchema,
  /** How many messages. Default: 50. */
  limit: z.int().min(1).max(1000).optional(),
  offset: offset.describe("Newest messages to skip"),
  /** Also gives tool calls and their results. */
  includeTools: z.boolean().optional(),
});

/**
 * It leaves out images, thinking and the reasoning in a reply. A message is cut at `limits.historyBlockChars`, and the
 * result at `limits.historyBytes`. Pass `nextOffset` as `offset` for older messages.
 */
export const sessionsHistoryTool: Tool<z.infer<typeof historyParameters>> = {
  name: "sessions_history",
  description: "Read a session's latest messages, shortened and with credentials masked. Try session_status first.",
  parameters: historyParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  quotesTranscripts: true,
  rehearsable: true,
  changes: () => false,
  parallel: true,
  async execute({ limit = 50, offset: skip = 0, includeTools = false, ...params }, call) {
    const sessionKey = targetKey(call, params.sessionKey);
    const history = await getSharedHistory(call.ctx, { sessionKey, limit, offset: skip, includeTools });
    return { ...scopedResult(call, { sessionKey, ...history }), bounded: true };
  },
};

const statusParameters = z.strictObject({
  sessionKey: sessionKeySchema.optional().describe("Default: this session"),
  model: z.string().min(1).max(200).optional().describe('Set its model, or "default"'),
});

export const sessionStatusTool: Tool<z.infer<typeof statusParameters>> = {
  name: "session_status",
  description: "A session's state, model, context use, usage, cost and latest tasks.",
  parameters: statusParameters,
  groups: ["sessions", "openclaw"],
  profiles: ["minimal", "messaging", "coding"],
  rehearsable: true,
  changes: ({ model }) => model !== undefined,
  async execute(params, call) {
    const sessionKey = targetKey(call, params.sessionKey);
    if (params.model)
      await patchSession(call.ctx, { sessionKey, model: params.model === "default" ? null : params.model });
    const { session, tasks, ...status } = await getSessionStatus(call.ctx, { sessionKey });
    const { lastLine: _lastLine, ...shown } = session;
    return scopedResult(call, { ...shown, ...status, tasks: tasks.map(briefTask) });
  },
};
