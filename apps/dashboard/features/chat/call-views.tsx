// Calls whose arguments or results read better as something other than JSON.
import { isFinal, TASK_STATUSES, type ToolCall } from "@muster/protocol";
import type { ReactNode } from "react";
import * as z from "zod";
import { CodeBlock } from "../../ui/code.tsx";
import { Diff } from "../../ui/diff.tsx";
import { FromSession } from "./from-session.tsx";

const editArguments = z.object({ edits: z.array(z.object({ oldText: z.string(), newText: z.string() })) });
const started = z.object({ childSessionKey: z.string() });
const report = z.object({
  taskId: z.string(),
  sessionKey: z.string(),
  status: z.enum(TASK_STATUSES),
  reply: z.string().nullable(),
  error: z.string().optional(),
});

/** What a call asks to change in a file. An edit that was made has the file's own diff in its result. */
export function AskedChange({ call: { name, arguments: given } }: { call: ToolCall }): ReactNode {
  if (name === "write" && typeof given.content === "string") return <CodeBlock label="content" text={given.content} />;
  const edits = name === "edit" && editArguments.safeParse(given).data?.edits;
  if (!edits) return null;
  const marked = (sign: string, text: string): string => text.replace(/\n$/, "").replaceAll(/^/gm, sign);
  const hunks = edits.map(
    ({ oldText, newText }) => `@@ asked for @@\n${marked("-", oldText)}\n${marked("+", newText)}`,
  );
  return <Diff diff={hunks.join("\n")} />;
}

/** For the result of a tool that starts, or waits for, work in another session. Null for any other. */
export function otherSessionIn(tool: string, details: unknown): ReactNode {
  const child = tool === "sessions_spawn" && started.safeParse(details).data;
  if (child) return <FromSession what="Started" sessionKey={child.childSessionKey} text="" />;
  const task = (tool === "sessions_send" || tool === "subagents") && report.safeParse(details).data;
  if (!task) return null;
  if (!isFinal(task.status)) return <FromSession what="No reply yet from" sessionKey={task.sessionKey} text="" />;
  const text = [task.error, task.reply].filter(Boolean).join("\n\n");
  return <FromSession what="Result from" sessionKey={task.sessionKey} taskId={task.taskId} text={text} />;
}
