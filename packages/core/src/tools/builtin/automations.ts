import { MusterError } from "@muster/protocol";
import { z } from "zod";
import { passedOnBy } from "../../access/rights.ts";
import {
  type AskedSettings,
  type Asking,
  askingIn,
  changeAsked,
  isOwnersOwn,
  listAsked,
  requireAsked,
  saveAsked,
} from "../../automations/asked.ts";
import { fireByHand } from "../../automations/fire.ts";
import { isTakenAsUtc, jobScheduleOf, jobScheduleSchema, scheduleOfJob } from "../../automations/openclaw-job.ts";
import { automationView, readFirings } from "../../automations/read.ts";
import type { AutomationRow } from "../../automations/records.ts";
import { deleteAutomation } from "../../automations/save.ts";
import { localTime } from "../../kernel/clock.ts";
import { q, storable } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { jsonResult } from "../../runs/task-report.ts";
import { timeZoneAt } from "../memory/prompt.ts";
import type { Tool } from "../tool.ts";

const READING = ["status", "list", "get", "runs"] as const;
const text = z.string().trim().min(1).max(20_000).optional();

// Not strict: OpenClaw's jobs have further keys, which change nothing that matters here.
const jobSchema = z.object({
  name: z.string().trim().min(1).max(100).optional(),
  schedule: jobScheduleSchema.omit({ atMs: true }).optional(),
  payload: z
    .object({
      kind: z.enum(["agentTurn", "systemEvent"]).optional(),
      message: text.describe("What you will be told to do"),
      text: text.describe("The same"),
      timeoutSeconds: z.int().min(0).max(86_400).optional(),
    })
    .optional(),
  sessionTarget: z.string().optional().describe("current (default), or isolated for a fresh session"),
  delivery: z.object({ mode: z.enum(["announce", "none"]).optional(), to: z.string().max(255).optional() }).optional(),
  enabled: z.boolean().optional(),
  trigger: z
    .never("Muster has no condition scripts. Have the message say what to check, and to reply NO_REPLY otherwise")
    .optional()
    .meta({ hidden: true }),
});
type Job = z.output<typeof jobSchema>;

const parameters = z.object({
  action: z.enum([...READING, "add", "update", "remove", "run"]),
  /** The automation, for every action but `status`, `list` and `add`. */
  jobId: z.string().max(100).optional(),
  id: z.string().max(100).optional().meta({ hidden: true }),
  job: jobSchema.optional().describe("For add, a schedule and a payload. For update, what changes"),
  patch: jobSchema.optional().meta({ hidden: true }),
});

function refuse(message: string): never {
  throw new MusterError("invalid_request", message);
}

/** `notes` say what is done otherwise than asked. */
async function settingsOf(
  asking: Asking,
  tx: Tx,
  job: Job,
  zone: string,
  old?: AutomationRow,
): Promise<{ settings: AskedSettings; notes: string[] }> {
  const { chat, app } = asking;
  const { payload = {}, delivery = {}, sessionTarget } = job;
  const message =
    payload.message ?? payload.text ?? old?.message ?? refuse("job.payload.message: say what is to be done.");
  const schedule = job.schedule
    ? scheduleOfJob(job.schedule, old?.schedule.kind === "cron" ? old.schedule.timeZone : zone)
    : (old?.schedule ?? refuse("job.schedule: required."));
  const here = q.selectFrom("conversations").select("peerId").where("id", "=", chat);
  const [{ peerId } = { peerId: null }] = delivery.to ? await tx.query(here) : [];
  if (delivery.to && !delivery.to.split(":").includes(peerId ?? ""))
    refuse(
      "job.delivery.to: a result goes to the one who asked. For another chat, have the message say to use conversations_send.",
    );
  // A chat sender's work goes on only while their chat lets them in, so it always has that chat.
  const isSilent = delivery.mode === "none" && !chat;
  const wantsFresh = sessionTarget ? sessionTarget === "isolated" : Boolean(old && (old.isolated || !old.sessionKey));
  // With no chat, the result reaches its asker only in this session.
  const isolated = wantsFresh && isOwnersOwn(asking) && (chat !== null || isSilent);
  const notes = [
    schedule.kind === "once" &&
      zone !== "UTC" &&
      isTakenAsUtc(job.schedule ?? {}) &&
      `at has no offset, so it was read as UTC. If you meant the asker's time, update it with tz ${zone}.`,
    wantsFresh && !isolated && "It runs in this session.",
    delivery.mode === "none" && !isSilent && "Its reply goes to this chat. To send nothing, have it reply NO_REPLY.",
  ];
  const settings = {
    name: storable(job.name ?? old?.name ?? message.slice(0, 60)),
    message: storable(message),
    schedule,
    isolated,
    conversationRef: chat,
    timeoutSeconds: (payload.timeoutSeconds ?? old?.timeoutSeconds) || null,
    paused: job.enabled === undefined ? (old?.paused ?? false) : !job.enabled,
  };
  return { settings: app.secrets.value(settings), notes: notes.filter((note) => typeof note === "string") };
}

function describe(asking: Asking, row: AutomationRow, zone: string): object {
  const { id, name, state, schedule, message, sessionKey, nextAt } = automationView(asking, row);
  return {
    id,
    name,
    state,
    enabled: state === "active",
    schedule: jobScheduleOf(schedule),
    payload: { kind: "agentTurn", message },
    sessionTarget: sessionKey ? "current" : "isolated",
    nextRun: nextAt && localTime(new Date(nextAt), zone),
  };
}

/**
 * It takes OpenClaw's actions and jobs. An automation that it makes has its asker's rights, runs in the session in
 * which they asked, and answers in their chat. Only an owner's can run in a fresh session. A reminder is removed once
 * it has fired. A started task lacks this tool, and work that an automation or a hook started cannot make another.
 */
export const automationsTool: Tool<z.infer<typeof parameters>> = {
  name: "automations",
  aliases: ["cron"],
  description:
    "Set reminders and schedule work for later. Each result goes to the chat that asked. Never sleep as a timer.",
  parameters,
  groups: ["automation", "openclaw"],
  profiles: ["coding"],
  notFor: ["incognito", "subagents"],
  rehearsable: true,
  changes: ({ action }) => !READING.some((each) => each === action),
  unavailableAt: ({ session }) =>
    session.folderId ? { layer: "session", rule: "tasks.start", reason: "a started task schedules nothing" } : null,
  async execute({ action, ...params }, { ctx, site }) {
    const { app, actor } = ctx;
    const [asking, zone] = await Promise.all([askingIn(ctx, site.session), timeZoneAt(app, site)]);
    const job = params.job ?? params.patch ?? {};
    const id = (): string => params.jobId ?? params.id ?? refuse("jobId: required.");
    if (actor.rights.firedBy && ["add", "update", "run"].includes(action))
      throw new MusterError(
        "forbidden",
        "Work that an automation or a hook started can only remove its own automation.",
      );
    const save = async (tx: Tx, old?: AutomationRow): Promise<object> => {
      const { settings, notes } = await settingsOf(asking, tx, job, zone, old);
      return {
        ...describe(asking, await saveAsked(asking, tx, settings, old), zone),
        ...(notes.length > 0 && { notes }),
      };
    };
    switch (action) {
      case "status":
      case "list":
        return jsonResult({ jobs: (await listAsked(asking)).map((row) => describe(asking, row, zone)) });
      case "get":
        return jsonResult(describe(asking, await requireAsked(asking, app.db, id()), zone));
      case "runs": {
        const { items } = await readFirings(ctx, { id: (await requireAsked(asking, app.db, id())).id, limit: 20 });
        return jsonResult({
          runs: items.map(({ dueAt, outcome, reason, task }) => ({ dueAt, status: task?.status ?? outcome, reason })),
        });
      }
      case "add":
        return jsonResult(await app.db.transaction(actor, (tx) => save(tx)));
      case "update":
        return jsonResult(await changeAsked(asking, id(), save));
      case "run":
        return jsonResult(await changeAsked(asking, id(), (tx, old) => fireByHand(ctx, tx, old, passedOnBy(actor))));
      case "remove":
        await changeAsked(asking, id(), async (tx, old) => deleteAutomation(ctx, tx, old));
        return jsonResult({ removed: id() });
    }
  },
};
