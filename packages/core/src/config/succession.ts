// Keys, grants, sessions and workspaces name an agent by its id, and outlive it. Removing an agent deletes none of them,
// so a config is refused if it would hand them to another agent that nobody chose.
import { readdir } from "node:fs/promises";
import { type ConfigDocument, MusterError } from "@muster/protocol";
import type { InferResult } from "kysely";
import { keyLapse } from "../access/key-records.ts";
import type { AgentConfig, Config } from "../kernel/config.ts";
import { fingerprint } from "../kernel/digest.ts";
import { anyOf, now, q, secondsFromNow, sql, type Tables } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { agentSchema } from "./agent-schema.ts";
import { prepareValues } from "./prepare-values.ts";
import { agentsOf, findAgent } from "./written-agents.ts";

/** A file has no rollback, so an agent that returns to one unchanged within this time is taken to have been removed by mistake. */
const UNDO_DAYS = 7;

/** `stored` is a revision that was accepted before: the one at the start, or one that is rolled back to. */
export type ConfigOrigin = "file" | "edit" | "stored";

const RECORDS = q
  .selectFrom("agentRecords")
  .select((eb) => [
    "id",
    "workspace",
    "fileDigest",
    "removedAt",
    eb("removedAt", ">", secondsFromNow(-UNDO_DAYS * 86_400)).as("removedRecently"),
  ]);
type AgentRecord = InferResult<typeof RECORDS>[number];

/** Of the settings that an import would keep, apart from those that say nothing of who the agent is. */
function digestOf(block: ConfigDocument): string {
  const kept = prepareValues(agentSchema, block, [], null, () => {}) as ConfigDocument;
  const { id: _id, default: _default, restore: _restore, workspace: _workspace, ...settings } = kept;
  return fingerprint(settings);
}

/** Checks the config's agents against those that came before, and records them. */
export async function admitAgents(tx: Tx, config: Config, origin: ConfigOrigin): Promise<void> {
  tx.write(sql`LOCK TABLE ${sql.table("agentRecords" satisfies keyof Tables)} IN EXCLUSIVE MODE`);
  const records = await tx.query(RECORDS);
  const written = agentsOf(config.written);
  for (const agent of config.agents.values()) {
    const block = findAgent(written, agent.id)?.block ?? {};
    const digest = digestOf(block);
    const record = records.find(({ id }) => id === agent.id);
    // With no records yet, whatever the database holds was made under this very config.
    if (origin !== "stored" && records.length > 0) {
      const isSame = record && (!record.removedAt || (record.removedRecently && record.fileDigest === digest));
      if (!isSame && block.restore !== true) await refuseReusedId(tx, agent, record);
      if (record?.workspace !== agent.workspace && block.workspace === undefined) refuseTakenWorkspace(agent, records);
    }
    const fileDigest = origin === "file" ? digest : null;
    if (record && !record.removedAt && record.workspace === agent.workspace && record.fileDigest === fileDigest)
      continue;
    const current = { workspace: agent.workspace, fileDigest, removedAt: null };
    tx.write(
      q
        .insertInto("agentRecords")
        .values({ id: agent.id, ...current })
        .onConflict((conflict) => conflict.column("id").doUpdateSet(current)),
    );
  }
  tx.write(
    q
      .updateTable("agentRecords")
      .set({ removedAt: now })
      .where("removedAt", "is", null)
      .where((eb) => eb.not(eb("id", "=", anyOf([...config.agents.keys()])))),
  );
}

/** An id that left nothing behind is free. */
async function refuseReusedId(tx: Tx, { id, workspace }: AgentConfig, record: AgentRecord | undefined): Promise<void> {
  // Searched as text, since Postgres refuses to look inside JSON that holds NUL anywhere.
  const listed = `"agents":\\s*\\[[^]]*"${id}"`;
  const keys = q
    .selectFrom("apiKeys as k")
    .select("id")
    .where(keyLapse, "is", null)
    .where((eb) => eb(eb.cast<string>("limits", "text"), "~", listed));
  const devices = q
    .selectFrom("devices")
    .select("id")
    .where((eb) => eb(eb.cast<string>("agents", "jsonb"), "?", id));
  const secrets = q
    .selectFrom("secrets")
    .select("name")
    .where((eb) => eb(eb.cast<string>("agents", "jsonb"), "?", id));
  const skills = q
    .selectFrom("installedSkills")
    .select("name")
    .where((eb) => eb(eb.cast<string>("agents", "jsonb"), "?", id));
  const usedSessions = q
    .selectFrom("sessions as s")
    .select("s.key")
    .where("s.agentId", "=", id)
    .where((eb) =>
      eb.or([
        eb("s.kind", "<>", "main"),
        eb("s.lastSeq", ">", 0),
        eb.exists(eb.selectFrom("tasks as t").select("t.id").whereRef("t.sessionKey", "=", "s.key")),
      ]),
    );
  // Each column is named as the refusal names it.
  const [found] = await tx.query(
    q.selectNoFrom(({ exists }) => [
      exists(keys).as("keys"),
      exists(devices).as("device grants"),
      exists(secrets).as("secrets"),
      exists(skills).as("installed skills"),
      exists(
        q
          .selectFrom("teams")
          .select("id")
          .where("agents", "@>", sql<string[]>`${[id]}`),
      ).as("teams"),
      exists(q.selectFrom("standingApprovals").select("id").where("agentId", "=", id)).as("standing approvals"),
      exists(q.selectFrom("automations").select("id").where("agentId", "=", id).where("origin", "<>", "heartbeat")).as(
        "automations",
      ),
      exists(q.selectFrom("conversations").select("id").where("agentId", "=", id)).as("conversations"),
      exists(usedSessions).as("sessions"),
    ]),
  );
  const files = record?.workspace === workspace ? await readdir(workspace).catch(() => []) : [];
  const left = Object.entries({ ...found, workspace: files.length > 0 }).flatMap(([name, is]) => (is ? [name] : []));
  if (left.length === 0) return;
  throw new MusterError(
    "conflict",
    `"${id}" is the id of a removed agent, whose ${new Intl.ListFormat("en").format(left)} a new one would inherit. ` +
      "Choose another id or, to bring that agent back, set restore: true in its settings.",
    { rule: "agent.restore" },
  );
}

function refuseTakenWorkspace({ id, workspace }: AgentConfig, records: AgentRecord[]): void {
  const holder = records.find((each) => each.workspace === workspace);
  if (!holder) return;
  throw new MusterError(
    "conflict",
    `Agent "${id}" would get ${workspace}, the workspace of "${holder.id}". agents.defaults.workspace goes to whichever ` +
      `agent is the default. Set workspace on "${id}" itself: to that folder if it is meant to have it, or else to another.`,
    { rule: "agent.workspace" },
  );
}
