// Keys, grants, sessions and workspaces name an agent by its id, and outlive it. Removing an agent deletes none of them,
// so a config is refused if it would hand them to another agent that nobody chose.
import { readdir } from "node:fs/promises";
import { type ConfigDocument, MusterError } from "@muster/protocol";
import type { AgentConfig, Config } from "../kernel/config.ts";
import { fingerprint } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { agentSchema } from "./agent-schema.ts";
import { prepareValues } from "./prepare-values.ts";
import { agentsOf, findAgent } from "./written-agents.ts";

/** A file has no rollback, so an agent that returns to one unchanged within this time is taken to be a slip undone. */
const UNDO_DAYS = 7;

/** `stored` is a revision that was accepted before: the one at the start, or one that is rolled back to. */
export type ConfigOrigin = "file" | "edit" | "stored";

interface AgentRecord {
  id: string;
  workspace: string;
  fileDigest: string | null;
  removed: boolean;
  recently: boolean;
}

/** Of the settings that an import would keep, apart from those that say nothing of who the agent is. */
function digestOf(block: ConfigDocument): string {
  const kept = prepareValues(agentSchema, block, [], null, () => {}) as ConfigDocument;
  const { id: _id, default: _default, restore: _restore, workspace: _workspace, ...settings } = kept;
  return fingerprint(settings);
}

/** Checks the config's agents against those that came before, and records them. */
export async function admitAgents(tx: Tx, config: Config, origin: ConfigOrigin): Promise<void> {
  tx.write(sql`LOCK TABLE agent_records IN EXCLUSIVE MODE`);
  const records = await tx.query<AgentRecord>(sql`
    SELECT id, workspace, file_digest AS "fileDigest", removed_at IS NOT NULL AS removed,
      removed_at > now() - make_interval(days => ${UNDO_DAYS}) AS recently
    FROM agent_records`);
  const written = agentsOf(config.written);
  for (const agent of config.agents.values()) {
    const block = findAgent(written, agent.id)?.block ?? {};
    const digest = digestOf(block);
    const record = records.find(({ id }) => id === agent.id);
    // With no records yet, whatever the database holds was made under this very config.
    if (origin !== "stored" && records.length > 0) {
      const isSame = record && (!record.removed || (record.recently && record.fileDigest === digest));
      if (!isSame && block.restore !== true) await refuseHeir(tx, agent, record);
      if (record?.workspace !== agent.workspace && block.workspace === undefined) refuseHandover(agent, records);
    }
    const fileDigest = origin === "file" ? digest : null;
    if (record && !record.removed && record.workspace === agent.workspace && record.fileDigest === fileDigest) continue;
    tx.write(sql`
      INSERT INTO agent_records (id, workspace, file_digest) VALUES (${agent.id}, ${agent.workspace}, ${fileDigest})
      ON CONFLICT (id) DO UPDATE SET workspace = excluded.workspace, file_digest = excluded.file_digest, removed_at = NULL`);
  }
  tx.write(sql`
    UPDATE agent_records SET removed_at = now() WHERE removed_at IS NULL AND id <> ALL(${[...config.agents.keys()]})`);
}

/** An id that left nothing behind is free. */
async function refuseHeir(tx: Tx, { id, workspace }: AgentConfig, record: AgentRecord | undefined): Promise<void> {
  // Searched as text, since Postgres refuses to look inside JSON that holds NUL anywhere.
  const listed = `"agents":\\s*\\[[^]]*"${id}"`;
  const [found] = await tx.query<Record<string, boolean>>(sql`
    SELECT EXISTS (SELECT FROM api_keys WHERE revoked_at IS NULL AND coalesce(expires_at > now(), true)
        AND limits::text ~ ${listed}) AS keys,
      EXISTS (SELECT FROM devices WHERE agents::jsonb ? ${id}) AS "device grants",
      EXISTS (SELECT FROM standing_approvals WHERE agent_id = ${id}) AS "standing approvals",
      EXISTS (SELECT FROM automations WHERE agent_id = ${id}) AS automations,
      EXISTS (SELECT FROM conversations WHERE agent_id = ${id}) AS conversations,
      EXISTS (SELECT FROM sessions s WHERE agent_id = ${id}
        AND (kind <> 'main' OR last_seq > 0 OR EXISTS (SELECT FROM tasks WHERE session_key = s.key))) AS sessions`);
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

function refuseHandover({ id, workspace }: AgentConfig, records: AgentRecord[]): void {
  const holder = records.find((each) => each.workspace === workspace);
  if (!holder) return;
  throw new MusterError(
    "conflict",
    `Agent "${id}" would get ${workspace}, the workspace of "${holder.id}". agents.defaults.workspace goes to whichever ` +
      `agent is the default. Set workspace on "${id}" itself: to that folder if it is meant to have it, or else to another.`,
    { rule: "agent.workspace" },
  );
}
