// People read, correct and delete their memory.
import {
  type AddMemoryInput,
  type CorrectMemoryInput,
  type ListMemoryInput,
  type MemoryEntry,
  type MemoryEntryInput,
  type MemoryInput,
  type MemoryPage,
  type MemorySource,
  MusterError,
  ownSessionKey,
} from "@muster/protocol";
import { authorize, authorizeKey } from "../../access/authorize.ts";
import { rightsOf } from "../../access/rights.ts";
import { requireAgent } from "../../agents/find.ts";
import { causeOf } from "../../agents/workspace-reader.ts";
import { writeAudit } from "../../audit/record.ts";
import { hostTimeZone } from "../../kernel/clock.ts";
import type { Ctx, KeyActor } from "../../kernel/context.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { checkSessionAgent } from "../../runs/send.ts";
import { requireSession } from "../../sessions/find.ts";
import { refuseMasks } from "../masked-sandbox.ts";
import { addEntries, replaceEntry, revisionOfLine } from "./change.ts";
import { isHeading, readEntry, withoutBullet } from "./entry.ts";
import { linesOf, listFiles, readText } from "./files.ts";
import { type Memory, memoryOf, OWNERS } from "./place.ts";
import { searchMemory } from "./search/search.ts";

const FOUND_AT_MOST = 25;

/** A person's is for that person alone. A chat sender cannot sign in, so theirs is for those who operate their session. */
async function openMemory(ctx: Ctx<KeyActor>, { agentId, sessionKey }: MemoryInput): Promise<Memory> {
  const agent = requireAgent(ctx, agentId);
  authorize(ctx, sessionKey ? "operate" : "chat", agent.id);
  if (!agent.memory.enabled)
    throw new MusterError("invalid_request", `Agent "${agent.id}" has no memory, since memory.enabled is false.`);
  const { trust, member } = rightsOf(ctx, agent.id);
  if (!sessionKey) {
    const { grant, principal } = ctx.actor;
    const isWhole = !grant.sessions && (grant.tools?.includes("*") ?? true);
    if (trust === "owner" || (member && isWhole)) return memoryOf(ctx.app, agent, member ? principal.id : OWNERS);
    if (!grant.person && !member) return memoryOf(ctx.app, agent, ownSessionKey(grant, agent.id));
    throw new MusterError(
      "forbidden",
      "A key that is limited to some tools or sessions cannot open its holder's memory.",
    );
  }
  const session = await requireSession(ctx, sessionKey, "operate");
  checkSessionAgent(session, agent.id);
  if (session.guest && session.kind === "direct") return memoryOf(ctx.app, agent, session.key);
  throw new MusterError("invalid_request", "sessionKey: only a chat sender's direct session has a memory of its own.");
}

/** `USER.md`, `MEMORY.md`, and then the notes from the newest. With `query`, what a search finds, best first. */
export async function listMemory(ctx: Ctx, { query, limit, cursor, ...input }: ListMemoryInput): Promise<MemoryPage> {
  authorizeKey(ctx, "chat");
  const memory = await openMemory(ctx, input);
  const timeZone = hostTimeZone();
  const { problems, ...found } = query
    ? await searchMemory(memory, { query, maxResults: FOUND_AT_MOST, timeZone })
    : await listFiles(memory);
  const parts =
    "paths" in found ? found.paths.map((path) => ({ path, startLine: 1, endLine: Infinity })) : found.results;

  const skipped = Number(cursor ?? 0);
  const items: MemoryEntry[] = [];
  const seen = new Set<string>();
  const files = new Map<string, string[]>();
  for (const { path, startLine, endLine } of parts) {
    if (items.length > limit) break;
    const text =
      files.has(path) || (await readText(memory, path).catch((error: unknown) => void problems.push(causeOf(error))));
    if (text !== true) files.set(path, linesOf(text ?? ""));
    const lines = files.get(path) ?? [];
    for (let line = startLine; line <= Math.min(endLine, lines.length) && items.length <= limit; line++) {
      const written = lines[line - 1] as string;
      if (!written.trim() || isHeading(written) || seen.has(`${line} ${path}`)) continue;
      if (seen.add(`${line} ${path}`).size <= skipped) continue;
      const { text: said, source } = readEntry(written);
      items.push({ path, line, text: withoutBullet(said).trim(), source, revision: revisionOfLine(written) });
    }
  }
  return {
    whose: memory.holder === OWNERS ? "owners" : input.sessionKey ? "chat" : "own",
    items: ctx.app.secrets.value(items.slice(0, limit)),
    nextCursor: items.length > limit ? String(skipped + limit) : null,
    problems,
  };
}

type Action = "memory.add" | "memory.correct" | "memory.delete";

/** The audit row has the file's name and none of the words, which are the holder's. */
async function change(
  ctx: Ctx,
  action: Action,
  input: MemoryInput & { path: string; text?: string },
  work: (tx: Tx, memory: Memory, source: MemorySource) => Promise<unknown>,
): Promise<void> {
  authorizeKey(ctx, "chat");
  const memory = await openMemory(ctx, input);
  refuseMasks(input);
  const how = action === "memory.add" ? "written" : "corrected";
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    await work(tx, memory, {
      at: new Date().toISOString(),
      how,
      by: ctx.actor.principal.name,
      asker: ctx.actor.principal.id,
    });
    const of = { holder: memory.holder };
    writeAudit(ctx, tx, { action, target: input.path.split("/")[0] as string, agentId: memory.agentId, arguments: of });
  });
}

export function addMemory(ctx: Ctx, input: AddMemoryInput): Promise<void> {
  const path = "MEMORY.md";
  return change(ctx, "memory.add", { ...input, path }, (tx, memory, source) =>
    addEntries(tx, memory, path, [input.text], source),
  );
}

export function correctMemory(ctx: Ctx, input: CorrectMemoryInput): Promise<void> {
  return change(ctx, "memory.correct", input, (tx, memory, source) =>
    replaceEntry(tx, memory, input, { text: input.text, source }),
  );
}

export function deleteMemory(ctx: Ctx, input: MemoryEntryInput): Promise<void> {
  return change(ctx, "memory.delete", input, (tx, memory) => replaceEntry(tx, memory, input, null));
}
