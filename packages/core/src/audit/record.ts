import type { AuditAction, AuditEntry, AuditOutcome } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { principalOf } from "../access/principals.ts";
import { type Actor, type App, type Ctx, perApp, type Principal, SYSTEM } from "../kernel/context.ts";
import { inRounds } from "../kernel/rounds.ts";
import { json, q, type RowOf, sql, type Statement, storable } from "../kernel/sql.ts";
import { type Given, template } from "../kernel/template.ts";
import type { Tx } from "../kernel/transaction.ts";

export interface AuditInput {
  action: AuditAction;
  target: string;
  outcome?: AuditOutcome;
  reason?: string | null;
  session?: { key: string; agentId: string; incognito: boolean };
  agentId?: string;
  taskId?: string | null;
  arguments?: unknown;
}

type Who = Pick<AuditEntry, "actorKind" | "actor" | "actorId" | "asker" | "keyId">;
/** `arguments` is JSON text. */
type Row = Omit<RowOf<"auditEntries">, "id" | "at" | "arguments"> & { arguments: string | null };

const COLUMNS = [
  "actorKind",
  "actor",
  "actorId",
  "asker",
  "keyId",
  "action",
  "target",
  "outcome",
  "reason",
  "agentId",
  "sessionKey",
  "taskId",
  "arguments",
] as const satisfies (keyof Row)[];
const MAX_ARGUMENT_BYTES = 16_000;
const CHANGED = { topic: "changed", key: "audit" } as const;

/** Adds the row to the transaction that makes the change. */
export function writeAudit(ctx: Ctx, tx: Tx, input: AuditInput): void {
  tx.write(insert([toRow(ctx.app, who(ctx.actor), input)]));
  tx.publish(CHANGED);
}

/** The same for whoever decides or answers from a chat, and so has no key in hand. */
export function writeAuditAs(app: App, tx: Tx, { id, kind, name }: Principal, input: AuditInput): void {
  const by = { actorKind: kind, actor: name.slice(0, 255), actorId: id.slice(0, 500), asker: null };
  const keyId = kind === "key" || kind === "person" ? id.slice(kind.length + 1) : null;
  tx.write(insert([toRow(app, { ...by, keyId }, input)]));
  tx.publish(CHANGED);
}

/** For what changes nothing else. Resolves once the row is committed. */
export function recordAudit(ctx: Ctx, input: AuditInput): Promise<void> {
  return batcherOf(ctx.app)("", toRow(ctx.app, who(ctx.actor), input));
}

/** For a caller that was not let in: a network address, or a chat sender. */
export function recordAnonymous(app: App, caller: string | Principal, input: AuditInput): Promise<void> {
  const { id, name } = typeof caller === "string" ? { id: null, name: caller } : caller;
  const by = { actor: name.slice(0, 255), actorId: id?.slice(0, 500) ?? null, asker: null, keyId: null };
  return batcherOf(app)("", toRow(app, { actorKind: "anonymous", ...by }, input));
}

/** Rows that arrive while one commit is under way share the next. */
const batcherOf = perApp((app) =>
  inRounds(async (rows: Row[]) => {
    await app.db.transaction(SYSTEM, async (tx) => tx.write(insert(rows)));
    app.bus.publish(CHANGED);
  }),
);

function who(actor: Actor): Who {
  const { id, name } = principalOf(actor);
  const by = { actorKind: actor.kind, actor: name, actorId: id, asker: null, keyId: null };
  if (actor.kind === "session") return { ...by, asker: actor.rights.asker, keyId: actor.rights.keyId };
  if (actor.kind !== "key") return by;
  return { ...by, actorKind: actor.credential === "cookie" ? "person" : "key", keyId: actor.grant.id };
}

function toRow({ redactor }: App, by: Who, input: AuditInput): Row {
  const hidden = input.session?.incognito ?? false;
  // Redaction comes before any cut, which could leave part of a secret that no rule would know.
  const clean = (text: string, max: number): string => redactor.brief(text).slice(0, max);
  return {
    ...by,
    action: input.action,
    target: clean(input.target, 255),
    outcome: input.outcome ?? "ok",
    reason: hidden || !input.reason ? null : clean(input.reason, 1000),
    agentId: input.session?.agentId ?? input.agentId ?? null,
    sessionKey: input.session?.key ?? null,
    taskId: input.taskId ?? null,
    arguments: hidden ? null : bounded(redactor.brief(input.arguments)),
  };
}

function bounded(value: unknown): string | null {
  const whole = json(value);
  if (whole === null || whole.length <= MAX_ARGUMENT_BYTES) return whole;
  // Long values are cut first, so that the short ones beside them, such as a path, stay readable.
  const cut = JSON.stringify(value, (_, each: unknown) =>
    typeof each === "string" ? headAndTail(each, 4000).text : each,
  );
  return cut.length <= MAX_ARGUMENT_BYTES ? cut : json({ truncated: headAndTail(cut, MAX_ARGUMENT_BYTES).text });
}

/** Takes a list for each column, so that it is one prepared statement however many rows there are. */
const INSERT = template((lists: Given<Record<string, (string | null)[]>>) => {
  const typed = COLUMNS.map((column) => sql`${lists[column]}::${sql.raw(column === "arguments" ? "json" : "text")}[]`);
  return q
    .insertInto("auditEntries")
    .columns(COLUMNS)
    .expression(sql`SELECT * FROM unnest(${sql.join(typed)})`);
});

function insert(rows: Row[]): Statement {
  // One NUL or half of a surrogate pair, in any column, would fail every row of the commit.
  const lists = COLUMNS.map((column) => [column, rows.map((row) => storable(row[column]?.toWellFormed() ?? null))]);
  return INSERT(Object.fromEntries(lists));
}
