// Writes an OpenClaw home. The tables and records have the shapes that release 2026.9.6 writes, cut to what an import reads.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { zstdCompressSync } from "node:zlib";

type Cell = string | number | Uint8Array | null;

export interface Asked {
  text: string;
  /** A Telegram sender. Without one, an operator wrote it. */
  from?: number;
  isOwner?: boolean;
}

export function writeFiles(home: string, files: Record<string, string | object>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
}

export function writeTables(file: string, tables: Record<string, Record<string, Cell>[]>): void {
  mkdirSync(dirname(file), { recursive: true });
  using db = new DatabaseSync(file);
  db.exec("PRAGMA journal_mode = WAL");
  for (const [name, rows] of Object.entries(tables)) {
    const columns = Object.keys(rows[0] ?? {});
    db.exec(`CREATE TABLE ${name} (${columns.join()})`);
    const insert = db.prepare(`INSERT INTO ${name} VALUES (${columns.map((column) => `:${column}`).join()})`);
    for (const row of rows) insert.run(row);
  }
}

/** Each question is followed by a tool's result, and is answered with `re <text>`. */
export function entriesOf(turns: (Asked | "reset")[]): object[] {
  const entries = turns.flatMap((turn): object[] => {
    if (turn === "reset") return [{ type: "reset", reason: "new" }];
    const { text, from, isOwner = !from } = turn;
    const sender = from !== undefined && {
      senderId: String(from),
      senderName: `User ${from}`,
      senderIdentity: { accountId: "default" },
      transport: { channel: "telegram" },
    };
    return [
      { role: "user", content: text, __openclaw: { senderIsOwner: isOwner, ...sender } },
      { role: "assistant", content: [{ type: "toolCall", id: "1", name: "read" }], stopReason: "toolUse" },
      { role: "toolResult", toolCallId: "1", content: [{ type: "text", text: "what a tool saw" }] },
      { role: "assistant", content: [{ type: "text", text: `re ${text}` }], stopReason: "stop" },
    ].map((message) => ({ type: "message", message }));
  });
  return entries.map((entry, at) => ({
    id: `e${at}`,
    parentId: at > 0 ? `e${at - 1}` : null,
    timestamp: new Date(Date.UTC(2026, 2, 1, 9, at)).toISOString(),
    ...entry,
  }));
}

/** `sessions` is by key. Every other event is compressed, as large ones are. */
export function writeSessions(home: string, agentId: string, sessions: Record<string, (Asked | "reset")[]>): void {
  const keys = Object.keys(sessions);
  writeTables(join(home, "agents", agentId, "agent/openclaw-agent.sqlite"), {
    session_nodes: keys.map((key) => ({ session_key: key, current_session_id: key, entry_json: "{}" })),
    session_windows: keys.map((key, at) => ({ session_id: key, session_key: key, created_at: at })),
    transcript_events: Object.entries(sessions).flatMap(([key, turns]) =>
      entriesOf(turns).map((entry, seq) => ({
        session_id: key,
        seq,
        event_json: seq % 2 ? null : JSON.stringify(entry),
        event_zstd: seq % 2 ? zstdCompressSync(JSON.stringify(entry)) : null,
      })),
    ),
  });
}

/** Each entry's time of change and content. */
export function snapshotOf(folder: string): Record<string, string> {
  return Object.fromEntries(
    [".", ...readdirSync(folder, { recursive: true, encoding: "utf8" })].map((path) => {
      const stats = statSync(join(folder, path));
      return [path, `${stats.mtimeMs} ${stats.isFile() ? readFileSync(join(folder, path), "base64") : ""}`];
    }),
  );
}
