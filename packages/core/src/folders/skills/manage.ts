import {
  type InstalledSkill,
  type InstalledSkillInput,
  type InstallSkillInput,
  MusterError,
  type Page,
  type RecordPageInput,
} from "@muster/protocol";
import { authorizeKey } from "../../access/authorize.ts";
import { writeAudit } from "../../audit/record.ts";
import type { Ctx } from "../../kernel/context.ts";
import { advisoryLock, json, now, q } from "../../kernel/sql.ts";
import { reloadSkills } from "../../skills/installed.ts";
import { readSource } from "./preview.ts";
import { findInstalled, pageOfInstalled } from "./records.ts";

export async function listInstalledSkills(ctx: Ctx, input: RecordPageInput = {}): Promise<Page<InstalledSkill>> {
  authorizeKey(ctx, "administer");
  return pageOfInstalled(ctx.app.db, input);
}

/** Installs, updates, or changes which agents have it. To repeat a call changes nothing. */
export async function installSkill(ctx: Ctx, input: InstallSkillInput): Promise<InstalledSkill> {
  authorizeKey(ctx, "administer");
  const { app, actor } = ctx;
  const found = await readSource(app, input);
  if (Array.isArray(found))
    throw new MusterError("invalid_request", `skill: name one of ${found.slice(0, 50).join(", ")}.`);
  const { name, description, digest, origin, files } = found;
  if (digest !== input.digest)
    throw new MusterError("conflict", "Its files are no longer those that were shown. Look at it again.");

  const saved = await app.db.transaction(actor, async (tx) => {
    tx.write(advisoryLock(`skill ${name}`));
    const old = await findInstalled(tx, name);
    if (old?.digest !== digest && (old?.digest ?? null) !== (input.replaces ?? null)) {
      const what = old ? `Another version of ${name} is installed` : `${name} has been removed`;
      throw new MusterError("conflict", `${what}. Look at it again, and name what it replaces.`);
    }
    const agents = [...new Set(input.agents ?? old?.agents ?? ["*"])];
    const unknown = agents.find((id) => id !== "*" && !app.config.current.agents.has(id) && !old?.agents.includes(id));
    if (unknown) throw new MusterError("invalid_request", `agents: there is no agent "${unknown}".`);
    const fields = { description, digest, origin: json(origin), agents: json(agents) };
    tx.write(q.deleteFrom("installedSkills").where("name", "=", name));
    tx.write(
      q.insertInto("installedSkills").values({ name, ...fields, installedAt: now, installedBy: actor.principal.name }),
    );
    for (const file of files) tx.write(q.insertInto("skillFiles").values({ skill: name, ...file }));
    writeAudit(ctx, tx, { action: "skill.install", target: name, arguments: { ...origin, digest, agents } });
    tx.publish({ topic: "changed", key: "skills" });
    return (await findInstalled(tx, name)) as InstalledSkill;
  });
  await reloadSkills(app);
  return saved;
}

export async function removeSkill(ctx: Ctx, { name }: InstalledSkillInput): Promise<InstalledSkillInput> {
  authorizeKey(ctx, "administer");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    tx.write(advisoryLock(`skill ${name}`));
    const gone = await tx.query(q.deleteFrom("installedSkills").where("name", "=", name).returning("name"));
    if (gone.length === 0) throw new MusterError("not_found", `No skill ${name} is installed.`);
    writeAudit(ctx, tx, { action: "skill.remove", target: name });
    tx.publish({ topic: "changed", key: "skills" });
  });
  await reloadSkills(ctx.app);
  return { name };
}
