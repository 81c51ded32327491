import {
  inheritedEnv,
  MusterError,
  type Page,
  type RecordPageInput,
  type Secret,
  type SecretInput,
  type SetSecretInput,
} from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { parseHostPattern } from "../kernel/network.ts";
import { queryPage, toRecordPage } from "../kernel/record-pages.ts";
import { formsOf } from "../kernel/redaction/known-secrets.ts";
import { refuseStale, revisionOf } from "../kernel/revision.ts";
import { advisoryLock, aliased, anyOf, json, now, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { reloadSecrets } from "./store.ts";

const SHOWN = ["name", "hosts", "agents", "usableBy", "teams", "updatedAt", "updatedBy", "lastUse"] as const;

function toSecret(row: Omit<Secret, "revision">): Secret {
  const { hosts, agents, usableBy, updatedAt } = row;
  return { ...row, revision: revisionOf({ hosts, agents, usableBy, updatedAt }) };
}

export async function listSecrets(ctx: Ctx, input: RecordPageInput = {}): Promise<Page<Secret>> {
  authorizeKey(ctx, "administer");
  const name = aliased<"secrets", "secrets">().ref("secrets.name");
  const rows = await ctx.app.db.list(queryPage(input, q.selectFrom("secrets").select(SHOWN), [name, name]));
  return toRecordPage(rows, input, toSecret, (row) => [row.name, row.name]);
}

export async function setSecret(ctx: Ctx, input: SetSecretInput): Promise<Secret> {
  authorizeKey(ctx, "administer");
  const { app, actor } = ctx;
  const { name, value } = input;
  checkInput(input);
  const saved = await app.db.transaction(actor, async (tx) => {
    tx.write(advisoryLock(`secret ${name}`));
    const [old] = await tx.query(q.selectFrom("secrets").selectAll().where("name", "=", name));
    if (old && input.baseRevision === null)
      throw new MusterError("conflict", `name: there is a secret ${name} already.`);
    refuseStale(`The secret ${name}`, input.baseRevision, old ? toSecret(old).revision : null);
    const hosts = [...new Set(input.hosts ?? old?.hosts)];
    const agents = [...new Set(input.agents ?? old?.agents)];
    const usableBy = input.usableBy ?? old?.usableBy ?? "owners";
    const sealed = value === undefined ? old?.sealed : app.vault.seal(value);
    if (sealed === undefined) invalid(`value: there is no secret ${name} yet, so it needs one.`);
    // Otherwise whoever may edit a secret could read it, by sending it to a server of their own.
    const added = value === undefined && hosts.find((host) => !old?.hosts.includes(host));
    if (added) invalid(`value: give the value again to let it go to ${added}.`);
    const unknown = agents.find((id) => id !== "*" && !app.config.current.agents.has(id) && !old?.agents.includes(id));
    if (unknown) invalid(`agents: there is no agent "${unknown}".`);

    // A team that has been removed drops out.
    const named = [...new Set(input.teams ?? old?.teams)];
    const teams = (await tx.query(q.selectFrom("teams").select("id").where("id", "=", anyOf(named)))).map(
      ({ id }) => id,
    );
    const missing = named.find((id) => !teams.includes(id) && !old?.teams.includes(id));
    if (missing) invalid(`teams: there is no team "${missing}".`);

    const fields = { sealed, hosts: json(hosts), agents: json(agents), usableBy, teams };
    const row = { ...fields, updatedAt: now, updatedBy: actor.principal.name };
    const stored = await tx.query(
      q
        .insertInto("secrets")
        .values({ name, ...row })
        .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
        .returning(SHOWN),
    );
    writeAudit(ctx, tx, {
      action: "secret.set",
      target: name,
      arguments: { hosts, agents, usableBy, ...(teams.length > 0 && { teams }), newValue: value !== undefined },
    });
    announce(tx);
    return stored.map(toSecret)[0] as Secret;
  });
  await reloadSecrets(app);
  return saved;
}

export async function deleteSecret(ctx: Ctx, { name }: SecretInput): Promise<SecretInput> {
  authorizeKey(ctx, "administer");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    tx.write(advisoryLock(`secret ${name}`));
    const gone = await tx.query(q.deleteFrom("secrets").where("name", "=", name).returning("name"));
    if (gone.length === 0) throw new MusterError("not_found", `There is no secret ${name}.`);
    writeAudit(ctx, tx, { action: "secret.delete", target: name });
    announce(tx);
  });
  await reloadSecrets(ctx.app);
  return { name };
}

function announce(tx: Tx): void {
  tx.publish({ topic: "secrets" });
  tx.publish({ topic: "changed", key: "secrets" });
}

function checkInput({ name, value, hosts }: SetSecretInput): void {
  if (Object.keys(inheritedEnv({ [name]: "" })).length > 0 || /_proxy$/i.test(name))
    invalid(`name: commands need ${name} for themselves.`);
  if (value !== undefined && (value.includes("\0") || !value.isWellFormed())) invalid("value: this is not text.");
  if (value !== undefined && formsOf([value]).length === 0)
    invalid("value: this is too short or too common a word to be masked. A secret needs 8 characters.");
  const bad = hosts?.find((host) => !["name", "below"].includes(parseHostPattern(host)?.kind ?? ""));
  if (bad) invalid(`hosts: "${bad}" is not a host such as api.example.com, *.example.com or 127.0.0.1:8080.`);
}

function invalid(message: string): never {
  throw new MusterError("invalid_request", message);
}
