import { fullPage, type Rating, type Task, type TaskKind, type TaskStatus } from "@muster/client";
import { RATINGS } from "@muster/protocol";
import { Argument, Command } from "commander";
import { candidateOf, type CandidateOptions, withCandidate } from "../candidate.ts";
import { answers, listOf, namedValue, paged, type Paging, wholeNumber, withJson } from "../command.ts";
import { withGateway } from "../connect.ts";
import { dollars, printFields, printTable, shorten, time } from "../table.ts";
import { saveFiles } from "../task-files.ts";
import { print } from "../terminal.ts";
import { printAnswer, waitForAnswer } from "../waiting.ts";

type Filter = Paging & {
  status?: TaskStatus;
  search?: string;
  kind?: TaskKind;
  feedback?: Rating;
  agent?: string;
  session?: string;
  metadata?: Record<string, string>;
};

export function tasksCommand(): Command {
  const tasks = new Command("tasks").description("the ledger of accepted work");
  answers(
    paged(listOf(tasks, "newest first"))
      .option("--status <status>", "one of queued, running, succeeded, failed, timed_out, cancelled or lost")
      .option("--kind <kind>", "one of chat, subagent, automation, acp, cli, api, tool or replay")
      .option("--feedback <rating>", "only those whose reply was marked good, or bad")
      .option("--metadata <name=value>", "only those with this label; repeatable", namedValue)
      .option("--search <words>", "words of the title, result or error")
      .option("--agent <id>", "only this agent's")
      .option("--session <key>", "only this session's"),
    (api, { agent, session, ...rest }: Filter) =>
      fullPage(api.tasks.list, { agentId: agent, sessionKey: session, ...rest }),
    (page) =>
      printTable(page, {
        id: (task) => task.id,
        kind: (task) => task.kind,
        status: stateOf,
        agent: (task) => task.agentId,
        created: (task) => time(task.createdAt),
        title: (task) => shorten(task.title),
      }),
  );
  answers(
    tasks.command("show <id>").description("a task and its result"),
    (api, id: string) => api.tasks.get.query({ id }),
    printTask,
  );
  withJson(tasks.command("wait <id>"))
    .description("wait for a task and all that it started, print the final answer, and fail if it did")
    .option("--timeout <seconds>", "stop waiting after this long", wholeNumber)
    .option("--out <folder>", "save the task's files here")
    .action(wait);
  answers(
    tasks.command("callback-secret").description("print the secret that signs this key's callbacks"),
    (api) => api.tasks.callbackSecret.query(),
    ({ secret }) => print(secret),
  );
  for (const [verb, description] of [
    ["cancel", "stop a task and all that it started"],
    ["retry", "start a new task with the same input"],
    ["redeliver", "send a task's result again"],
    ["dismiss", "give up delivering a task's result"],
  ] as const) {
    answers(
      tasks.command(`${verb} <id>`).description(description),
      (api, id: string) => api.tasks[verb].mutate({ id }),
      printTask,
    );
  }
  answers(
    tasks
      .command("dismiss-failure <id>")
      .description("take a failed task off what needs attention")
      .option("--undo", "put it back"),
    (api, id: string, { undo }: { undo?: boolean }) =>
      api.ledger[undo ? "restoreFailure" : "dismissFailure"].mutate({ id }),
    printTask,
  );
  answers(
    tasks
      .command("rate <id>")
      .description("mark a task's reply, or take your mark back with none")
      .addArgument(new Argument("<rating>").choices([...RATINGS, "none"]))
      .option("--note <text>", "what was good or bad about it"),
    (api, taskId: string, rating: Rating | "none", { note }: { note?: string }) =>
      api.feedback.give.mutate({ taskId, rating: rating === "none" ? null : rating, note }),
    (page) => printTable(page, { rating: (row) => row.rating, by: (row) => row.by, note: (row) => row.note }),
  );
  withCandidate(
    withJson(tasks.command("replay <id>")),
    "the version: original, current (the default), or a version's id",
  )
    .description("run a task again with its tools answered from the record, and print the answer")
    .option("--live", "run the tools, in a folder of their own")
    .action(replay);
  return tasks;
}

function stateOf({ status, waitingOn }: Task): string {
  return waitingOn ? `${status} (waits for ${waitingOn})` : status;
}

function printTask(task: Task): void {
  printFields({
    id: task.id,
    kind: task.kind,
    status: stateOf(task),
    delivery: task.deliveryStatus,
    session: task.sessionKey,
    title: task.title,
    model: task.model,
    attempts: task.attempts,
    created: time(task.createdAt),
    finished: time(task.finishedAt),
    cost: dollars(task),
    ...(task.waitReason && { waiting: task.waitReason }),
    ...(task.git && { git: [task.git.url, task.git.ref, task.git.commit].filter(Boolean).join(" ") }),
    ...(task.files.length > 0 && { files: task.files.map(({ path }) => path).join(", ") }),
    ...(task.notices && { notices: task.notices.join(" ") }),
    ...Object.fromEntries(Object.entries(task.metadata).map(([name, value]) => [`metadata.${name}`, String(value)])),
    ...(task.failureDismissedBy && { "dismissed by": task.failureDismissedBy }),
    error: task.error,
  });
  if (task.result) print(`\n${task.partial ? "Partial result:\n" : ""}${task.result}`);
}

async function wait(
  id: string,
  { timeout, out, json }: { timeout?: number; out?: string; json?: boolean },
): Promise<void> {
  const task = await withGateway(async (client) => {
    // This call is not repeated, so a gateway that was never there is reported at once.
    await client.api.system.info.query();
    const ended = await waitForAnswer(client, id, timeout);
    if (out) await saveFiles(client, ended, out);
    return ended;
  });
  printAnswer(task, json);
}

async function replay(id: string, options: CandidateOptions & { live?: boolean; json?: boolean }): Promise<void> {
  const input = { id, version: candidateOf(options), tools: options.live ? "live" : "recorded" } as const;
  const task = await withGateway(async (client) =>
    waitForAnswer(client, (await client.api.tasks.replay.mutate(input)).taskId, undefined),
  );
  printAnswer(task, options.json);
}
