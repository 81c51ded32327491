import { type ApprovalSubject, MusterError, textContent } from "@muster/protocol";
import { headAndTail, headOf } from "@muster/sandbox";
import { z } from "zod";
import type { Detailed } from "../../runs/task-report.ts";
import { confinementAt } from "../confinement.ts";
import { processDialect } from "../mend/dialects.ts";
import type { LogSlice } from "../processes/process-log.ts";
import { findProcess, listProcesses, markPolled, type ProcessInfo, storedLog } from "../processes/records.ts";
import { LESS_CONFINED_RULE, type ProcessAction, reachProcess } from "../processes/running.ts";
import { REHEARSED, type Tool } from "../tool.ts";
import { plainText } from "./terminal-text.ts";

/** Left free for the lines around the output. */
const NOTE_BYTES = 250;
const LISTED_COMMAND_BYTES = 200;

const parameters = z
  .strictObject({
    /**
     * `list` lists the session's processes. `poll` gives the output since the last poll, and `log` a page of all that
     * is kept. `write` sends input. `kill` kills the whole tree, and returns once it is dead.
     */
    action: z.enum(["list", "poll", "log", "write", "kill"]),
    /** The id that `bash` gave. Every action but `list` needs it. */
    sessionId: z.string().optional().describe("The id that bash gave"),
    /** For `write`: the input, which is sent as it is. */
    data: z.string().optional().describe("For write; end a line with \\n"),
    eof: z.boolean().optional().describe("For write: then close stdin"),
    offset: z.int().min(0).optional().describe("For log: the first byte"),
  })
  .refine(({ action, sessionId }) => action === "list" || sessionId, {
    path: ["sessionId"],
    error: "Required for this action",
  })
  .refine(({ action, data, eof }) => action !== "write" || data !== undefined || eof, {
    path: ["data"],
    error: "Required for write",
  });
type Params = z.infer<typeof parameters>;

function stateOf({ status, exitCode }: ProcessInfo): string {
  return status === "exited" ? `exited with code ${exitCode}` : status.replace("_", " ");
}

function listed(processes: ProcessInfo[]): Detailed<{ processes: ProcessInfo[] }> {
  const lines = processes.map(
    (each) => `${each.sessionId} (${stateOf(each)}): ${headOf(each.command, LISTED_COMMAND_BYTES)}`,
  );
  return { content: textContent(lines.join("\n") || "No background processes"), details: { processes } };
}

/** `log` goes a page at a time. `poll` must catch up, so it leaves out the middle of a flood. */
function shown(
  info: ProcessInfo,
  action: "poll" | "log",
  offset: number,
  slice: LogSlice,
  room: number,
): Detailed<ProcessInfo & { output: string; offset: number; nextOffset: number; truncated: boolean }> {
  const output = action === "log" ? headOf(slice.text, room) : headAndTail(slice.text, room).text;
  const plain = action === "log" ? plainText(output) : headAndTail(plainText(slice.text), room).text;
  const nextOffset = action === "log" ? slice.start + Buffer.byteLength(output) : slice.end;
  const dropped = Math.max(0, slice.start - offset);
  const lines = [
    dropped > 0 && `[${dropped} earlier bytes were dropped at limits.processLogBytes]`,
    plain.replace(/\n$/, ""),
    nextOffset < slice.end && `[More from offset ${nextOffset}]`,
    `[Process ${stateOf(info)}]`,
  ];
  const details = { ...info, output, offset: slice.start, nextOffset, truncated: dropped > 0 || output !== slice.text };
  return { content: textContent(lines.filter(Boolean).join("\n")), details };
}

/** A command's workdir is always an absolute path, so no approval of one can cover this, nor the other way round. */
function inputToApprove({ sessionId, data = "", eof }: Params): ApprovalSubject {
  return {
    command: `Input to background process ${sessionId}${eof ? ", then end of input" : ""}:\n${data}`,
    env: {},
    workdir: `process:${sessionId}`,
  };
}

/**
 * A process is `killed` also by a gateway that stops, and `lost` if its gateway or container died. The log holds stdout
 * and stderr together, up to `limits.processLogBytes`. A dead gateway's running logs are lost.
 *
 * Only its own session sees a process, from any gateway of the fleet. Sandboxed work does not see the session's
 * processes on the host. Input to a host process needs an approval as a command does, which covers that data for that
 * process alone. Confined work writes unasked to a process that is confined with the same rights. A host process gets
 * no terminal.
 *
 * It also takes `bash_id`, `shell_id` and `chars`.
 */
const processTool: Tool<Params> = {
  name: "process",
  description:
    "Manage this session's background commands. poll gives the status and new output; log gives kept output.",
  parameters,
  groups: ["runtime"],
  profiles: ["coding"],
  dialect: processDialect,
  rehearsable: true,
  everyday: true,
  changes: ({ action }) => action === "write" || action === "kill",
  command: (params) => (params.action === "write" ? inputToApprove(params) : null),
  confinable: ({ action }) => action === "write",
  async execute(params, call) {
    const { action, sessionId: id = "", data = "", eof = false, offset = 0 } = params;
    const { ctx, site, signal, limits } = call;
    const { app } = ctx;
    const viewer = { sessionKey: site.session.key, sandboxed: site.rights.sandboxed };
    if (action === "list") return listed(await listProcesses(app, viewer));

    let row = await findProcess(app, viewer, id);
    // Input to a process that has ended goes on to its refusal, and reaches nothing on the way.
    if (ctx.actor.dryRun && (action !== "write" || row.status === "running")) return REHEARSED;
    const from = action === "log" ? offset : action === "poll" ? row.polled : Number.MAX_SAFE_INTEGER;
    let live: LogSlice | null = null;
    if (row.status === "running") {
      const what =
        action === "write" ? { action, data, eof } : ({ action: action === "kill" ? "kill" : "read" } as const);
      const asked: ProcessAction = { id, offset: from, ...what };
      const confined = call.confined && { confinedAs: confinementAt(app, site, await call.locked()).share };
      live = await reachProcess(app, row.gatewayId, { ...asked, ...confined }, signal).catch(async (error: unknown) => {
        if (error instanceof MusterError && error.toJSON().rule === LESS_CONFINED_RULE) {
          await call.approve(inputToApprove(params));
          return reachProcess(app, row.gatewayId, asked, signal);
        }
        if (action !== "write" && (await findProcess(app, viewer, id)).status === "lost") return null;
        throw error;
      });
      if (!live) row = await findProcess(app, viewer, id);
    }
    const { gatewayId: _, polled, ...info } = row;
    if (action === "kill") return { content: textContent(`Process ${id} ${stateOf(info)}`), details: info };
    if (action === "write") {
      if (!live) throw new MusterError("tool_error", `Process ${id} takes no input: ${stateOf(info)}.`);
      return { content: textContent(`Wrote ${Buffer.byteLength(data)} bytes to ${id}`), details: info };
    }
    const slice = live ?? (await storedLog(app, id, from));
    if (action === "poll" && slice.end > polled) await markPolled(ctx, id, slice.end);
    return shown(info, action, from, slice, Math.max(NOTE_BYTES, limits.toolOutputModelBytes - NOTE_BYTES));
  },
};

export const processTools = [processTool];
