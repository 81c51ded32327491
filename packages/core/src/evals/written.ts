// Cases that are written down, as a file has them, and the way between a file and a set.
import {
  type ImportSetInput,
  type Message,
  MusterError,
  type SetInput,
  textContent,
  textOf,
  type WrittenCase,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorizeKey } from "../access/authorize.ts";
import { recordAudit, writeAudit } from "../audit/record.ts";
import type { Ctx, KeyActor } from "../kernel/context.ts";
import { redactAnySize } from "../kernel/redaction/redactor.ts";
import { json, q } from "../kernel/sql.ts";
import type { Reader, Tx } from "../kernel/transaction.ts";
import { requireUsableSchemas } from "./checks.ts";
import { type CaseRow, inSet, lockSets, requireCases, setKeyOf } from "./cases.ts";
import { rubricOf } from "./judge.ts";
import { type Original, readOriginal, requireSource } from "./original.ts";

type Asked = Omit<WrittenCase, "name" | "expect">;

const EXPORTED_CHARS = 20_000_000;

function nameOf(text: string): string {
  const line = text.slice(0, 400).replaceAll(/[\s\p{Cc}]+/gu, " ");
  return line.trim().slice(0, 100).toWellFormed().trim() || "Unnamed";
}

/** Returns their ids, in order. */
export function insertWritten(
  tx: Tx,
  place: { agentId: string } & ({ setName: string } | { runId: string }),
  cases: WrittenCase[],
): string[] {
  const rows = cases.map(({ name, expect = {}, ...written }) => ({
    ...place,
    id: uuid(),
    name: name ?? nameOf(written.message),
    written: json(written),
    expect: json(expect),
  }));
  tx.write(q.insertInto("evalCases").values(rows));
  return rows.map(({ id }) => id);
}

export async function readWritten(reader: Reader, caseId: string): Promise<Asked> {
  const [row] = await reader.query(q.selectFrom("evalCases").select("written").where("id", "=", caseId));
  if (!row?.written) throw new MusterError("not_found", "The case has been removed.");
  return row.written;
}

export function asOriginal({ history = [], message, instructions, outputSchema, calls = [] }: Asked): Original {
  const earlier = history.map(({ role, text }): Message => {
    const content = textContent(text);
    return role === "user" ? { role, content } : { role, content, stopReason: "stop" };
  });
  return {
    input: { earlier, message: { role: "user", content: textContent(message) }, instructions, outputSchema },
    calls: calls.map(({ tool: name, arguments: args, result, isError = false }) => ({
      name,
      arguments: args,
      content: textContent(result),
      isError,
    })),
  };
}

/** A file holds only text. `isWhole` says whether that was all there was. */
function writeDown({ input, calls }: Original): { asked: Asked; isWhole: boolean } {
  const { earlier = [], later = [], message, instructions, outputSchema, tools, folder } = input;
  const history = earlier.flatMap(({ role, content }) =>
    role === "toolResult" || !textOf(content) ? [] : { role, text: textOf(content) },
  );
  const asked = {
    ...(history.length > 0 && { history }),
    message: textOf(message.content) || "(no text)",
    instructions,
    outputSchema,
    ...(calls.length > 0 && {
      calls: calls.map(({ name, arguments: args, content, isError }) => ({
        tool: name,
        arguments: args,
        result: textOf(content),
        ...(isError && { isError }),
      })),
    }),
  };
  const blocks = [...earlier, message, ...calls].flatMap(({ content }): { type: string }[] => content);
  const isText = blocks.every(({ type }) => type === "text" || type === "thinking");
  return { asked, isWhole: isText && later.length === 0 && !tools && !folder?.remote && !folder?.files.length };
}

/** It takes the place of the set's cases. Those that were made from tasks are never replaced by copies. */
export async function importSet(ctx: Ctx, { cases, ...input }: ImportSetInput): Promise<{ cases: number }> {
  authorizeKey(ctx, "operate");
  const key = setKeyOf(ctx, input);
  const { agentId, set } = key;
  await requireUsableSchemas(ctx.app, cases);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    lockSets(tx, agentId);
    const replaced = await tx.query(q.deleteFrom("evalCases as c").where(inSet(key)).returning("c.taskId"));
    if (replaced.some(({ taskId }) => taskId))
      throw new MusterError("conflict", `The set "${set}" has cases from tasks. Import the file under another name.`);
    insertWritten(tx, { agentId, setName: set }, cases);
    writeAudit(ctx, tx, { action: "eval.import", target: set, agentId, arguments: { cases: cases.length } });
    return { cases: cases.length };
  });
}

async function readAsked(ctx: Ctx<KeyActor>, { id, taskId }: CaseRow): Promise<ReturnType<typeof writeDown>> {
  if (!taskId) return { asked: await readWritten(ctx.app.db, id), isWhole: true };
  return writeDown(await readOriginal(ctx, ctx.app.db, await requireSource(ctx, taskId)));
}

/** As YAML that needs none of its tasks. It is meant for git, so it is redacted whoever asks. */
export async function exportSet(ctx: Ctx, input: SetInput): Promise<{ text: string; notices: string[] }> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const key = setKeyOf(ctx, input);
  const { stringify } = (await import("yaml")).default;
  const yaml = (value: object): string => stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
  const notices: string[] = [];
  let text = `${yaml({ name: key.set, agent: key.agentId })}cases:\n`;
  for (const each of await requireCases(ctx, key)) {
    const name = nameOf(each.name);
    try {
      const [{ asked, isWhole }, rubric] = await Promise.all([
        readAsked(ctx, each),
        rubricOf(app.db, each.taskId, each.expect),
      ]);
      const whole = { name, ...asked, expect: { ...each.expect, rubric } };
      const shown = await redactAnySize(app.redactor, "value", app.secrets.value(whole));
      if (!isWhole) notices.push(`"${name}" lacks its task's images, files, earlier tool calls or caller's tools.`);
      if (JSON.stringify(shown) !== JSON.stringify(whole)) notices.push(`"${name}" has secrets masked.`);
      text += yaml([shown]);
    } catch (error) {
      if (!(error instanceof MusterError)) throw error;
      notices.push(`"${name}" is left out. ${error.message}`);
    }
    if (text.length > EXPORTED_CHARS)
      throw new MusterError("too_large", `The file would be over ${EXPORTED_CHARS} characters. Split the set.`);
  }
  if (Buffer.byteLength(text) > app.config.current.limits.requestBytes)
    notices.push("The file is over limits.requestBytes. Split it before you run or import it.");
  await recordAudit(ctx, { action: "eval.export", target: key.set, agentId: key.agentId });
  return { text, notices };
}
