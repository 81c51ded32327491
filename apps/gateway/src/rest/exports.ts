import { Readable } from "node:stream";
import { exportAudit, exportPerson, exportSession, exportTasks } from "@muster/core";
import {
  type AuditEntry,
  byIdInput,
  exportAuditQuery,
  exportTasksQuery,
  sessionInput,
  type Task,
} from "@muster/protocol";
import type { FastifyReply } from "fastify";
import { type Route, route } from "./route.ts";
import { withMetadata } from "./tasks.ts";

const JSON_LINES = "application/x-ndjson";
const CSV = "text/csv; charset=utf-8";
/** A write costs more than a row does. A whole page at once could be too long for a string. */
const CHUNK_CHARS = 65_536;
const AUDIT_COLUMNS: (keyof AuditEntry)[] = [
  "id",
  "at",
  "actorKind",
  "actor",
  "keyId",
  "action",
  "target",
  "outcome",
  "reason",
  "agentId",
  "sessionKey",
  "taskId",
  "arguments",
  "actorId",
  "asker",
  "actorName",
  "askerName",
  "summary",
];
const TASK_COLUMNS: (keyof Task | keyof Task["usage"])[] = [
  "id",
  "createdAt",
  "startedAt",
  "finishedAt",
  "title",
  "kind",
  "status",
  "deliveryStatus",
  "agentId",
  "sessionKey",
  "parentTaskId",
  "keyId",
  "model",
  "attempts",
  "inputTokens",
  "outputTokens",
  "cacheReadTokens",
  "cacheWriteTokens",
  "cost",
  "error",
  "deliveryError",
  "estimated",
  "metadata",
];

export const exportRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/audit/export",
    summary: "The audit trail, newest first",
    input: exportAuditQuery,
    produces: [JSON_LINES, "text/csv"],
    async handle({ format, ...filter }, { ctx }, reply) {
      const entries = await exportAudit(ctx, filter);
      if (format === "jsonl") return download(reply, "audit.jsonl", JSON_LINES, jsonLines(entries));
      return download(
        reply,
        "audit.csv",
        CSV,
        csv(entries, AUDIT_COLUMNS, (entry) => ({
          ...entry,
          arguments: entry.arguments === null ? null : JSON.stringify(entry.arguments),
        })),
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/tasks/export",
    summary: "The ledger, newest first",
    input: withMetadata(exportTasksQuery),
    produces: [JSON_LINES, "text/csv"],
    async handle({ format, ...filter }, { ctx }, reply) {
      const tasks = await exportTasks(ctx, filter);
      if (format === "jsonl") return download(reply, "tasks.jsonl", JSON_LINES, jsonLines(tasks));
      return download(
        reply,
        "tasks.csv",
        CSV,
        csv(tasks, TASK_COLUMNS, (task) => ({
          ...task,
          ...task.usage,
          metadata: Object.keys(task.metadata).length > 0 ? JSON.stringify(task.metadata) : null,
        })),
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/sessions/export",
    summary: "Every stored event of a session, unredacted",
    input: sessionInput,
    produces: [JSON_LINES],
    handle: async (input, { ctx }, reply) =>
      download(reply, "session.jsonl", JSON_LINES, jsonLines(await exportSession(ctx, input))),
  }),
  route({
    method: "GET",
    path: "/v1/people/export",
    summary: "All that is one person's",
    input: byIdInput,
    produces: [JSON_LINES],
    handle: async (input, { ctx }, reply) =>
      download(reply, "person.jsonl", JSON_LINES, jsonLines(await exportPerson(ctx, input))),
  }),
];

function download(reply: FastifyReply, name: string, type: string, chunks: AsyncIterable<string>): FastifyReply {
  const body = Readable.from(chunks, { objectMode: false });
  return reply.type(type).header("content-disposition", `attachment; filename="${name}"`).send(body);
}

async function* jsonLines(pages: AsyncIterable<object[]>): AsyncGenerator<string> {
  for await (const rows of pages) {
    let chunk = "";
    for (const row of rows) {
      chunk += `${JSON.stringify(row)}\n`;
      if (chunk.length < CHUNK_CHARS) continue;
      yield chunk;
      chunk = "";
    }
    if (chunk) yield chunk;
  }
}

/** With a BOM, so that a spreadsheet reads it as UTF-8, and with no cell that one would take for a formula. */
async function* csv<Row>(
  pages: AsyncIterable<Row[]>,
  columns: string[],
  flatten: (row: Row) => object,
): AsyncGenerator<string> {
  const { stringify } = await import("csv-stringify/sync");
  const options = { columns, escape_formulas: true, quoted_string: true, record_delimiter: "windows" } as const;
  yield stringify([columns], { bom: true, record_delimiter: "windows" });
  for await (const rows of pages) yield stringify(rows.map(flatten), options);
}
