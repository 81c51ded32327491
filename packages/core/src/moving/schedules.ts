import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MusterError, parseInput } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { keyActor, senderPrincipal } from "../access/principals.ts";
import { rightsOf, senderRights } from "../access/rights.ts";
import { writeAudit } from "../audit/record.ts";
import { announceChange, databaseTime, setNextTime } from "../automations/records.ts";
import { conversationAt, ownersChat } from "../conversations/addresses.ts";
import { rightsInChat } from "../conversations/receive.ts";
import { upsertConversation } from "../conversations/records.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { Rights } from "../kernel/context.ts";
import { json, q, storable } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { pathIn } from "../skills/shared.ts";
import { leaveMarks, marked, markOf, type Move } from "./move.ts";
import { isOwnerHere, type People } from "./place-turn.ts";
import { type Job, jobSchema, type Plan, planJob } from "./plan-job.ts";
import type { Turn } from "./read-turns.ts";

/** With `isOff`, OpenClaw's config has switched all jobs off. `turns` has each agent's. */
export async function bringSchedules(
  move: Move,
  people: People,
  jobs: unknown[],
  { defaultId, isOff, turns }: { defaultId: string; isOff: boolean; turns: Map<string, Turn[]> },
): Promise<void> {
  const { ctx, config, report } = move;
  const upkeep: string[] = [];
  for (const [index, written] of jobs.entries()) {
    let what = `Schedule ${index + 1}`;
    try {
      const job = parseInput(jobSchema, written);
      const name = storable(job.name || job.id)
        .slice(0, 100)
        .toWellFormed();
      what = `The schedule ${JSON.stringify(name)}`;
      const agentId = job.agentId?.toLowerCase() || defaultId;
      const agent = config.agents.get(agentId);
      const mark = markOf("job", job.id);
      if (!agent) report.left.push(`${what}: the config has no agent "${agentId}"`);
      else if ((await marked(ctx.app.db, [mark])).size > 0) report.before.push(what);
      else if (job.payload.kind === "heartbeat") await bringChecklist(move, agent, job, mark);
      else if (/^(?:memory-core|skill-collection-review):/.test(job.declarationKey ?? "")) upkeep.push(name);
      else {
        const now = await databaseTime(ctx.app.db);
        const plan = planJob(people, agent, { ...job, enabled: job.enabled && !isOff }, turns.get(agent.id) ?? [], now);
        if (!move.dryRun)
          await ctx.app.db.transaction(ctx.actor, async (tx) => {
            if (await leaveMarks(tx, [mark])) await store(move, people, tx, agent.id, name, plan);
          });
        report.brought.push(`${what}${describe(plan)}`);
        if (plan.notes.length > 0) report.todo.push(`${what}: ${plan.notes.join("; ")}. See muster automations list.`);
      }
    } catch (error) {
      if (!(error instanceof MusterError) || error.type !== "invalid_request") throw error;
      report.left.push(`${what}: ${error.message}`);
    }
  }
  if (upkeep.length > 0) report.left.push(`The schedules of OpenClaw's own upkeep: ${upkeep.join(", ")}`);
}

function describe({ next, asker, chat }: Plan): string {
  return [
    next === null ? ", paused" : `, next at ${new Date(next).toISOString()}`,
    asker && `with the rights of ${senderPrincipal(asker).name}`,
    chat && `to ${chat === "owner" ? "an owner's chat" : `${chat.channel}:${chat.id}`}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** OpenClaw keeps in its database what Muster reads from `HEARTBEAT.md`. */
async function bringChecklist(move: Move, agent: AgentConfig, { scratch, enabled }: Job, mark: string): Promise<void> {
  const { ctx, report } = move;
  const { id: agentId, workspace } = agent;
  const what = `The heartbeat's checklist of agent "${agentId}"`;
  const file = join(workspace, "HEARTBEAT.md");
  if (enabled && !agent.heartbeat && (scratch?.trim() || existsSync(file)))
    report.todo.push(
      `Agent "${agentId}" has no heartbeat until its config has a block such as heartbeat: {every: "30m"}.`,
    );
  if (!scratch?.trim()) return;
  if (existsSync(file)) return void report.left.push(`${what}: ${file} exists, and is kept`);
  if (pathIn(move.home, workspace) !== null) return void report.left.push(`${what}: ${workspace} is OpenClaw's`);
  report.brought.push(`${what}, as ${file}`);
  if (move.dryRun) return;
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    if (!(await leaveMarks(tx, [mark]))) return;
    await mkdir(workspace, { recursive: true });
    await writeFile(file, scratch, { flag: "wx" });
    writeAudit(ctx, tx, {
      action: "workspace.import",
      target: what,
      agentId,
      arguments: { from: move.home, files: 1 },
    });
  });
}

function openChat({ ctx }: Move, tx: Tx, agentId: string, { chat, asker, place }: Plan): Promise<string | null> | null {
  if (chat === null) return null;
  if (chat === "owner") return ownersChat(ctx.app, tx, agentId);
  if (!asker || chat.kind === "group") return conversationAt(tx, agentId, chat);
  const from = { senderId: asker.senderId, groupKeys: [] };
  const address = { ...chat, peerId: chat.id, threadId: null };
  return upsertConversation(tx, { ...address, agentId, label: null, sessionKey: place?.key ?? null, from });
}

/** What a message of its asker would have now. */
function rightsFor({ ctx }: Move, people: People, agentId: string, plan: Plan, conversationId: string | null): Rights {
  const { asker, place } = plan;
  if (!asker || !place || !conversationId) return rightsOf(ctx, agentId);
  const { id: via } = senderPrincipal(asker);
  const linked = people.links.get(via);
  const person = linked && keyActor(linked, "key");
  const isGroup = place.kind === "group";
  const rights =
    person && !isGroup
      ? rightsInChat(ctx.app, person, agentId, conversationId)
      : senderRights(person?.principal.id ?? via, !isGroup && isOwnerHere(people, asker), {
          sessionKey: place.key,
          conversationId,
        });
  return linked ? { ...rights, keyId: linked.id, via } : rights;
}

async function store(move: Move, people: People, tx: Tx, agentId: string, name: string, plan: Plan): Promise<void> {
  const { ctx } = move;
  const { schedule, next, place, tools, timeoutSeconds, isolated } = plan;
  if (place) insertSession(tx, { ...place, agentId, createdBy: null });
  if (place?.guest) tx.write(q.updateTable("sessions").set({ guest: true }).where("key", "=", place.key));
  const session = place ? await lockSession(tx, place.key) : undefined;
  const conversationId = await openChat(move, tx, agentId, plan);
  const rights = rightsFor(move, people, agentId, plan, conversationId);
  const listed = tools ? [{ layer: "inherited", path: "the job's toolsAllow", patterns: tools } as const] : [];
  const settings = { ...ctx.app.secrets.value({ name, message: storable(plan.message) }), paused: next === null };
  const row = { id: uuid(), agentId, sessionKey: place?.key ?? null, conversationId, timeoutSeconds, isolated };
  tx.write(
    q.insertInto("automations").values({
      ...row,
      ...settings,
      origin: plan.asker ? "chat" : "key",
      schedule: json(schedule),
      catchUp: true,
      keyId: rights.keyId,
      rights: json({ ...rights, narrowing: [...rights.narrowing, ...listed] }),
    }),
  );
  setNextTime(tx, row.id, next, await databaseTime(tx));
  const details = { ...settings, schedule, from: move.home };
  writeAudit(ctx, tx, { action: "automation.save", target: row.id, agentId, session, arguments: details });
  announceChange(tx, row);
}
