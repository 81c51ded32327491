import { MusterError, type Session, type SessionKind, type Usage } from "@muster/protocol";
import type { AliasedExpression, Expression, InferResult, RawBuilder } from "kysely";
import { jsonBuildObject } from "kysely/helpers/postgres";
import { keyName } from "../access/names.ts";
import { aliased, json, q, sql } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { inState } from "./run-states.ts";

const s = aliased<"sessions", "s">();

export const sessionRows = q
  .selectFrom("sessions as s")
  .select([
    "s.key",
    "s.agentId",
    "s.kind",
    "s.ancestors",
    "s.incognito",
    "s.sandboxed",
    "s.guest",
    "s.voices",
    "s.starter",
    "s.createdAt",
    "s.folderId",
    "s.copyOf",
  ])
  .select(["s.model", "s.thinking", "s.lastSeq", "s.resetSeq", "s.resetPending", "s.contextTokens"]);

export type SessionRow = InferResult<typeof sessionRows>[number];

/** A replay holds a copy of others' words, which must not pass from it into work that outlasts their erasure. */
export function refuseReplay({ kind, copyOf }: SessionRow): void {
  if (kind === "replay" || copyOf)
    throw new MusterError("invalid_request", "A replay's session takes no message, and cannot be copied.");
}

type TokenCount = "inputTokens" | "outputTokens" | "cacheReadTokens" | "cacheWriteTokens";

/** Selects `usage` as the sum over a group of rows of `tasks as t` or `usageHours as u`. */
export function totalUsageIn(alias: "t" | "u"): AliasedExpression<Usage, "usage"> {
  const counting = aliased<"tasks" | "usageHours", typeof alias>();
  const tokens = (count: TokenCount): Expression<number> => counting.fn.sum<number>(`${alias}.${count}`);
  return usageObject(tokens, counting.fn.agg<boolean>("bool_or", [`${alias}.usageEstimated`])).as("usage");
}

function usageObject(
  tokens: (count: TokenCount) => Expression<number>,
  estimated: Expression<boolean>,
): RawBuilder<Usage> {
  return sql`json_strip_nulls(${jsonBuildObject({
    inputTokens: tokens("inputTokens"),
    outputTokens: tokens("outputTokens"),
    cacheReadTokens: tokens("cacheReadTokens"),
    cacheWriteTokens: tokens("cacheWriteTokens"),
    estimated: sql`nullif(${estimated}, false)`,
  })})`;
}

export type SessionBrief = Pick<
  Session,
  "sessionKey" | "agentId" | "kind" | "label" | "parentSessionKey" | "pinned" | "ownerId" | "state" | "lastActive"
>;

const stateOfHeadRun = s
  .selectFrom("tasks as h")
  .select((h) =>
    h
      .case()
      .when(inState("h", "parked"))
      .then(sql.lit("waiting" as const))
      .else(sql.lit("running" as const))
      .end()
      .as("state"),
  )
  .whereRef("h.sessionKey", "=", "s.key")
  .where((h) => h.ref("h.head"));

/** Selects a `SessionBrief` from `sessions as s`. */
export const SESSION_BRIEF = [
  "s.key as sessionKey",
  "s.agentId",
  "s.kind",
  "s.label",
  "s.parentKey as parentSessionKey",
  "s.pinned",
  "s.ownerId",
  "s.lastActiveAt as lastActive",
  s.fn.coalesce(stateOfHeadRun, sql.lit("idle" as const)).as("state"),
] as const;

/** Not `EXISTS`, which Postgres may answer by reading the parent of every session. */
const trueIfParent = s
  .selectFrom("sessions as c")
  .select(s.lit<boolean>(true).as("found"))
  .whereRef("c.parentKey", "=", "s.key")
  .limit(s.lit(1));

const agentId = s.ref("s.agentId");

/** Of `sessions as s`. An incognito session has no stored title. */
export const SESSION_TITLE = sql<string>`coalesce(${s.ref("s.label")}, CASE WHEN ${s.ref("s.kind")} = 'main'
  THEN ${agentId} ELSE coalesce(${s.ref("s.title")}, 'Session with ' || ${agentId}) END COLLATE "default")`;

/** Selects a `Session` from `sessions as s`. */
export const SESSION_VIEW = [
  ...SESSION_BRIEF,
  SESSION_TITLE.as("title"),
  sql<
    string | null
  >`CASE WHEN ${s.ref("s.starter")} ^@ 'person:' THEN ${keyName(sql`substr(${s.ref("s.starter")}, 8)`)} END`.as(
    "personName",
  ),
  "s.lastLine",
  "s.resetPending",
  s.fn<number>("cardinality", ["s.ancestors"]).as("depth"),
  s.fn.coalesce(trueIfParent, s.lit(false)).as("hasChildren"),
  "s.incognito",
  "s.archived",
  "s.model",
  "s.thinking",
  usageObject((count) => s.ref(`s.${count}`), s.ref("s.usageEstimated")).as("usage"),
  "s.cost",
  "s.createdAt",
] as const;

const sessionViews = q.selectFrom("sessions as s").select(SESSION_VIEW);

/** For a session that the caller has already been found to see. */
export async function readSessionView(reader: Reader, key: string): Promise<Session> {
  const [session] = await reader.query(sessionViews.where("s.key", "=", key));
  if (!session) throw new Error(`Session ${key} is gone`);
  return session;
}

export interface NewSession {
  key: string;
  agentId: string;
  kind: SessionKind;
  createdBy: string | null;
  /** The principal whose session it is. A child has its parent's. */
  starter?: string | null;
  /** For a started task's own session. A child has its parent's. */
  folderId?: string | undefined;
  parent?: Pick<SessionRow, "key" | "ancestors" | "guest" | "voices" | "starter" | "folderId" | "copyOf">;
  label?: string | undefined;
  model?: string | null;
  incognito?: boolean;
  sandboxed?: boolean;
}

/** Does nothing if the session exists. */
export function insertSession(tx: Tx, session: NewSession): void {
  const { key, agentId, kind, createdBy, parent } = session;
  const { label = null, model = null, incognito = false, sandboxed = false } = session;
  const fromParent = {
    parentKey: parent?.key ?? null,
    ancestors: parent ? [...parent.ancestors, parent.key] : [],
    guest: parent?.guest ?? false,
    folderId: parent?.folderId ?? session.folderId ?? null,
    copyOf: parent?.copyOf ?? null,
    voices: json(parent?.voices),
    starter: parent ? parent.starter : (session.starter ?? null),
  };
  tx.write(
    q
      .insertInto("sessions")
      .values({ key, agentId, kind, createdBy, label, model, incognito, sandboxed, ...fromParent })
      .onConflict((conflict) => conflict.doNothing()),
  );
  tx.publish({ topic: "changed", key: "sessions", sessionKey: key });
}
