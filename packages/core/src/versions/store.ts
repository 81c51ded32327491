// What prompts are made of is stored once, by content. A task keeps the ids, and only what is its own in full.
import type { ToolInfo, Version } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import { type App, perApp, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { json, now, q } from "../kernel/sql.ts";
import type { Reader } from "../kernel/transaction.ts";
import { fileSection } from "../skills/prompt.ts";
import type { Frame, PromptPart, PromptRecord } from "../tasks/records.ts";

/** A memory is stored again after this long, so that retention can tell by its date that it is no longer used. */
export const MEMORY_RENEWED_MS = 86_400_000;

/** All that a system prompt and its tools are made of. */
export interface Makings extends Frame {
  /** Null for a judge, which is not the agent. */
  version: Version | null;
  memory: { holder: string; text: string } | null;
}

export function systemPromptOf({ intro, version, skills, memory, rest }: Makings): string {
  return [intro, ...(version?.files.map(fileSection) ?? []), skills, memory?.text, rest].filter(Boolean).join("\n\n");
}

/** The ids that this gateway has stored. Only memories are ever deleted. */
const storedOf = perApp(({ bus }) => {
  const memories = new LRUCache<string, true>({ max: 10_000, ttl: MEMORY_RENEWED_MS });
  bus.on("changed", "memory", () => memories.clear());
  for (const topic of ["deleted", "credentials", "resync"] as const) bus.on(topic, null, () => memories.clear());
  return { memories, others: new LRUCache<string, true>({ max: 10_000 }) };
});

const digests = new WeakMap<ToolInfo, string>();

function digestOf(tool: ToolInfo): string {
  if (!digests.has(tool)) digests.set(tool, sha256(JSON.stringify(tool)).slice(0, 16));
  return digests.get(tool) as string;
}

export async function keepVersion(app: App, version: Version, draft = false): Promise<void> {
  const { others } = storedOf(app);
  const { id, agentId } = version;
  if (others.get(id)) return;
  const insert = q
    .insertInto("agentVersions")
    .values({ id, agentId, draft, sealed: app.vault.seal(JSON.stringify(version)) })
    // A draft takes its place in the history when the agent first has it.
    .onConflict((row) =>
      draft
        ? row.doNothing()
        : row.column("id").doUpdateSet({ draft, createdAt: now }).where("agentVersions.draft", "=", true),
    );
  await app.db.transaction(SYSTEM, async (tx) => tx.write(insert));
  if (!draft) others.set(id, true);
}

async function keepPart(app: App, agentId: string, holder: string | null, body: PromptPart): Promise<string> {
  const stored = storedOf(app)[holder ? "memories" : "others"];
  const id = sha256(JSON.stringify([agentId, holder, { ...body, tools: body.tools?.map(digestOf) }])).slice(0, 32);
  if (stored.get(id)) return id;
  const insert = q
    .insertInto("promptParts")
    .values({ id, agentId, holder, body: json(app.secrets.value(body)) })
    .onConflict((row) => row.column("id").doUpdateSet({ storedAt: now }));
  await app.db.transaction(SYSTEM, async (tx) => tx.write(insert));
  stored.set(id, true);
  return id;
}

/**
 * Sends no statement for what this gateway has stored before. `own` names the parts that hold the asker's words or differ
 * from task to task: they stay with the task, and go with it.
 */
export async function keepMakings(
  app: App,
  agentId: string,
  { version, memory, ...frame }: Makings,
  own: (keyof Frame)[],
): Promise<Pick<PromptRecord, "version" | "frame" | "memory" | "own">> {
  const pick = (isOwn: boolean): Partial<Frame> =>
    Object.fromEntries(Object.entries(frame).filter(([name]) => own.includes(name as keyof Frame) === isOwn));
  return {
    version: version?.id ?? null,
    frame: await keepPart(app, agentId, null, pick(false)),
    ...(memory && { memory: await keepPart(app, agentId, memory.holder, { memory: memory.text }) }),
    ...(own.length > 0 && { own: app.secrets.value(pick(true)) }),
  };
}

export async function readVersion(app: App, reader: Reader, id: string): Promise<Version | null> {
  const [row] = await reader.query(q.selectFrom("agentVersions").select("sealed").where("id", "=", id));
  return row ? (JSON.parse(app.vault.open(row.sealed)) as Version) : null;
}

/** Null if it has been deleted. */
export async function readMemory(reader: Reader, id: string | undefined): Promise<Makings["memory"]> {
  const [row] = id
    ? await reader.query(q.selectFrom("promptParts").select(["holder", "body"]).where("id", "=", id))
    : [];
  return row?.holder ? { holder: row.holder, text: row.body.memory ?? "" } : null;
}

export async function readMakings(app: App, reader: Reader, record: PromptRecord): Promise<Makings> {
  const [version, memory, [frame]] = await Promise.all([
    record.version ? readVersion(app, reader, record.version) : null,
    readMemory(reader, record.memory),
    reader.query(q.selectFrom("promptParts").select("body").where("id", "=", record.frame)),
  ]);
  return { intro: "", skills: "", rest: "", tools: [], ...frame?.body, ...record.own, version, memory };
}

/** In the order in which the task had them. */
export async function readPromptRecords(
  reader: Reader,
  taskId: string,
): Promise<{ fromCall: number; record: PromptRecord }[]> {
  const [row] = await reader.query(q.selectFrom("tasks").select("prompts").where("id", "=", taskId));
  return (row?.prompts?.split("\n").filter(Boolean) ?? []).map((line) => ({
    fromCall: Number.parseInt(line) + 1,
    record: JSON.parse(line.slice(line.indexOf(" "))) as PromptRecord,
  }));
}
