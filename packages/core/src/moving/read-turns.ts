// What was said in one agent's sessions. Tool calls, their results and summaries are not read: they can hold what the
// one who asked never saw. `readTurns` is a job for a worker thread.
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { zstdDecompressSync } from "node:zlib";
import { z } from "zod";
import { agentStoreOf, openStore, readObject, reading, type Row, type Store } from "./stores.ts";

export interface Said {
  text: string;
  at: string;
}

export interface Turn {
  /** Its session's key, after `agent:<id>:`. */
  session: string;
  /** The channel and account by which that session was last reached. */
  route: { channel?: string | undefined; account?: string | undefined };
  label?: string | undefined;
  /** False before the session's last reset. */
  isCurrent: boolean;
  sender?: { channel: string; account?: string | undefined; id: string; name: string | null };
  /** Undefined where OpenClaw did not record it. */
  isOwner?: boolean | undefined;
  asked: Said;
  reply?: Said;
}

export interface Transcripts {
  turns: Turn[];
  /** How many transcripts are in cold storage or are missing, and how many entries cannot be read. */
  absent: number;
  damaged: number;
}

const text = z.string().optional().catch(undefined);
const entrySchema = z.object({
  type: z.string(),
  id: text,
  parentId: text,
  timestamp: z.coerce.date().catch(new Date(0)),
  message: z
    .object({
      role: z.string(),
      content: z.union([z.string(), z.array(z.object({ type: z.string(), text }))]).catch(""),
      stopReason: text,
      provider: text,
      provenance: z.object({ kind: text }).optional().catch(undefined),
      __openclaw: z
        .object({
          senderIsOwner: z.boolean().optional(),
          senderId: text,
          senderName: text,
          senderIdentity: z.object({ accountId: text }).optional(),
          transport: z.object({ channel: text }).optional(),
        })
        .optional(),
    })
    .optional(),
});
type Entry = z.output<typeof entrySchema>;

const route = z.object({ channel: text, accountId: text }).optional().catch(undefined);
const sessionSchema = z
  .object({
    sessionId: text,
    sessionFile: text,
    label: text,
    subject: text,
    delivery: z.object({ context: route }).optional().catch(undefined),
    deliveryContext: route,
  })
  .catch({});

/** OpenClaw's words for a reply that is not sent. */
const SILENT = /^\s*(?:NO_REPLY|HEARTBEAT_OK)?\s*$/;

function parseEntries(lines: (() => string)[], found: Transcripts): Entry[] {
  return lines.flatMap((line) => {
    try {
      return entrySchema.parse(JSON.parse(line()));
    } catch {
      found.damaged++;
      return [];
    }
  });
}

/** Entries form a tree, since a message can be asked again. The branch that counts ends in the last one. */
function lastBranch(entries: Entry[]): Entry[] {
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  const isWhole =
    entries.some(({ parentId }) => parentId) && entries.every(({ parentId }) => !parentId || byId.has(parentId));
  if (!isWhole) return entries;
  const branch = new Set<Entry>();
  for (
    let entry = entries.at(-1);
    entry && !branch.has(entry);
    entry = entry.parentId ? byId.get(entry.parentId) : undefined
  )
    branch.add(entry);
  return [...branch].reverse();
}

function addTurns(found: Transcripts, key: string, record: unknown, entries: Entry[], isCurrent: boolean): void {
  const { label, subject, delivery, deliveryContext } = sessionSchema.parse(record);
  const { channel, accountId } = delivery?.context ?? deliveryContext ?? {};
  const session = {
    session: key.replace(/^agent:[^:]+:/, ""),
    route: { channel, account: accountId },
    label: label ?? subject,
  };
  const lastReset = entries.findLastIndex(({ type }) => type === "reset");
  let open: Turn | undefined;
  for (const [index, { type, message, timestamp }] of entries.entries()) {
    if (type === "reset") open = undefined;
    if (type !== "message" || !message) continue;
    const { role, content, stopReason = "stop", provider, provenance, __openclaw: facts = {} } = message;
    const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const parts = blocks.flatMap((block) => (block.type === "image" ? "[An image was left out.]" : (block.text ?? [])));
    const said = { text: parts.join("\n").trim(), at: timestamp.toISOString() };
    if (role === "user") {
      open = undefined;
      if (!said.text || (provenance?.kind ?? "external_user") !== "external_user") continue;
      const [id, via] = [facts.senderId, facts.transport?.channel];
      const sender = id &&
        via && { channel: via, account: facts.senderIdentity?.accountId, id, name: facts.senderName ?? null };
      const turn = { ...session, isCurrent: isCurrent && index > lastReset, isOwner: facts.senderIsOwner, asked: said };
      found.turns.push((open = { ...turn, ...(sender && { sender }) }));
    } else if (open && role === "assistant" && provider !== "openclaw" && /^(?:stop|length)$/.test(stopReason)) {
      // Only a turn's own reply. One that follows it may be a copy of what was sent to someone else.
      if (!SILENT.test(said.text)) open.reply = said;
      else if (!open.sender) found.turns.pop();
      open = undefined;
    }
  }
}

function readFromStore(store: Store, found: Transcripts): void {
  const nodes = new Map(store.rows("session_nodes").map((row) => [row.session_key, row]));
  const textOf = (row: Row): string =>
    (row.event_json as string | null) ?? zstdDecompressSync(row.event_zstd as Uint8Array).toString();
  found.absent += store.rows("session_transcript_cold_archives").length;
  for (const window of store.rows("session_windows", "ORDER BY created_at")) {
    const [id, node] = [String(window.session_id), nodes.get(window.session_key)];
    if (!node) continue;
    const shown = store.rows("session_transcript_active_events", "WHERE session_id = ?", id);
    const active = new Set(shown.map((row) => row.event_seq));
    const rows = store.rows("transcript_events", "WHERE session_id = ? ORDER BY seq", id);
    const lines = rows.filter(({ seq }) => active.size === 0 || active.has(seq)).map((row) => () => textOf(row));
    const entries = parseEntries(lines, found);
    const branch = active.size > 0 ? entries : lastBranch(entries);
    addTurns(
      found,
      String(window.session_key),
      JSON.parse(String(node.entry_json)),
      branch,
      node.current_session_id === id,
    );
  }
}

function readFromFiles(folder: string, found: Transcripts): void {
  for (const [key, record] of Object.entries(readObject(join(folder, "sessions.json")))) {
    const { sessionId, sessionFile = `${sessionId}.jsonl` } = sessionSchema.parse(record);
    const file = join(folder, basename(sessionFile));
    if (!existsSync(file)) found.absent++;
    else {
      const lines = readFileSync(file, "utf8")
        .split("\n")
        .filter((line) => line.trim());
      addTurns(
        found,
        key,
        record,
        lastBranch(
          parseEntries(
            lines.map((line) => () => line),
            found,
          ),
        ),
        true,
      );
    }
  }
}

export function readTurns(home: string, agentId: string): Transcripts {
  return reading(`The transcripts of agent "${agentId}"`, () => {
    const found: Transcripts = { turns: [], absent: 0, damaged: 0 };
    using store = openStore(agentStoreOf(home, agentId));
    if (store.has("session_nodes")) readFromStore(store, found);
    else readFromFiles(join(home, "agents", agentId, "sessions"), found);
    return found;
  });
}
