// Judges a run from its evidence alone. It shares no code with the gateway and reads none of its tables.
import type { DurableEvent, Message, Task } from "@muster/protocol";
import type { Evidence, Post } from "./evidence.ts";

export const RULES = {
  "nothing lost": nothingLost,
  "only the poison ends badly": onlyPoisonEndsBadly,
  "one final state": oneFinalState,
  "one run at a time": oneRunAtATime,
  "in order": inOrder,
  "no tool twice": noToolTwice,
  "each call accounted for": eachCallAccountedFor,
  "delivered once": deliveredOnce,
};

export interface Violation {
  rule: string;
  detail: string;
}

export function check(evidence: Evidence): Violation[] {
  return Object.entries(RULES).flatMap(([rule, find]) => Array.from(find(evidence), (detail) => ({ rule, detail })));
}

/** In the model's script, `m…` is a sender's message, `p…` poison, `c…` a child's brief, and `r…` the arrival of a child's result. */
export function labelIn(text: string): string {
  const result = /Task (\S+) ended/.exec(text);
  return result ? `r${result[1]}` : (/(?<![\w-])[mpc]\d+-\d+/.exec(text)?.[0] ?? "");
}

/** Such as that a started task's folder was made anew on another gateway. It is no input, and the script ignores it. */
export const isGatewayNote = (text: string): boolean => text.startsWith("[Muster]");
const isOver = (task: Task): boolean => task.status !== "queued" && task.status !== "running";
const isWaitNotice = ({ text }: Post): boolean => text.startsWith("Waiting for the model");
const textIn = ({ content }: Message): string => content.map((block) => ("text" in block ? block.text : "")).join("");

function messagesOf(events: Iterable<DurableEvent>): { taskId: string | null; message: Message }[] {
  return [...events].filter((event) => event.type === "message");
}

/** The label of each task's input, in the order of the transcripts. */
function inputsOf({ events }: Evidence): { taskId: string | null; label: string }[] {
  return messagesOf([...events.values()].flat())
    .filter(({ message }) => message.role === "user" && !isGatewayNote(textIn(message)))
    .map(({ taskId, message }) => ({ taskId, label: labelIn(textIn(message)) }));
}

function* nothingLost(evidence: Evidence): Generator<string> {
  const inputs = inputsOf(evidence);
  const byLabel = Map.groupBy(inputs, ({ label }) => label);
  for (const { label, taskId } of evidence.accepted) {
    const takers = byLabel.get(label)?.map((input) => input.taskId) ?? [];
    if (takers.join() !== taskId) yield `${label} was accepted as ${taskId}, and run as [${takers.join()}]`;
  }
}

function* onlyPoisonEndsBadly(evidence: Evidence): Generator<string> {
  const labels = new Map(inputsOf(evidence).map(({ taskId, label }) => [taskId, label]));
  for (const { id, status, result, error, attempts } of evidence.tasks) {
    const label = labels.get(id) ?? "";
    const isRight = label.startsWith("p") ? status === "lost" : status === "succeeded" && result === `re ${label}`;
    if (!isRight) yield `${id} (${label}) is ${status} after ${attempts} attempts: ${error ?? result}`;
  }
}

function* oneFinalState({ tasks, events }: Evidence): Generator<string> {
  const byTask = Map.groupBy([...events.values()].flat(), (event) => event.taskId);
  for (const { id, status } of tasks) {
    const own = byTask.get(id) ?? [];
    const endings = own.filter((event) => event.type === "task").filter((event) => isOver(event.task));
    const seen = endings.map((event) => event.task.status).join();
    if (seen !== status) yield `${id} is ${status}, and its stream says [${seen}]`;
    else if (own.at(-1) !== endings[0]) yield `${id} wrote after it had ended`;
  }
}

function* oneRunAtATime({ events }: Evidence): Generator<string> {
  for (const [key, stream] of events) {
    let current: string | null = null;
    for (const event of stream) {
      const starts = event.type === "task" && event.task.status === "running";
      if (starts) current ??= event.taskId;
      const acts = starts || (event.type === "message" && event.message.role !== "user");
      if (acts && event.taskId !== current)
        yield `${key} #${event.seq}: ${event.taskId} acted in the turn of ${current}`;
      if (event.type === "task" && isOver(event.task) && event.taskId === current) current = null;
    }
  }
}

function* inOrder(evidence: Evidence): Generator<string> {
  for (const [key, stream] of evidence.events) {
    if (stream.some((event, index) => event.seq !== index + 1)) yield `${key} has a gap in its events`;
  }
  const places = new Map(inputsOf(evidence).map(({ label }, place) => [label, place]));
  for (const [sender, sent] of Map.groupBy(evidence.accepted, (each) => each.sender)) {
    const order = sent.flatMap(({ label }) => places.get(label) ?? []);
    if (order.some((place, index) => place < (order[index - 1] ?? 0))) yield `${sender}'s messages ran out of order`;
  }
}

/** The script asks for one command a label, and never again once any result for it is stored. */
function* noToolTwice(evidence: Evidence): Generator<string> {
  const runs = Map.groupBy(evidence.effects, (label) => label);
  for (const [label, all] of runs) if (all.length > 1) yield `the command for ${label} ran ${all.length} times`;
  const inputs = inputsOf(evidence);
  for (const [label, all] of Map.groupBy(inputs, (input) => input.label)) {
    if (label.startsWith("c") && all.length > 1) yield `the child ${label} was spawned ${all.length} times`;
  }
  const labels = new Map(inputs.map(({ taskId, label }) => [taskId, label]));
  for (const { taskId, message } of messagesOf([...evidence.events.values()].flat())) {
    const ran = message.role === "toolResult" && message.toolName === "bash" && !message.isError;
    if (ran && !runs.has(labels.get(taskId) ?? "")) yield `${taskId} has the result of a command that never ran`;
  }
}

/** A `look` prints its mark, and leaves it among the effects. Several run together, and some before their reply is stored. */
function* eachCallAccountedFor({ events, effects, auditedLooks }: Evidence): Generator<string> {
  const ran = new Set(effects.filter((effect) => effect.includes("/")));
  const audited = Map.groupBy(auditedLooks, (mark) => mark);
  for (const mark of ran) {
    const rows = audited.get(mark)?.length ?? 0;
    if (rows !== 1) yield `the look ${mark} ran, and has ${rows} audit entries`;
  }
  for (const [key, stream] of events) {
    const open: { id: string; arguments: Record<string, unknown> }[] = [];
    for (const { message } of messagesOf(stream)) {
      if (message.role === "assistant") open.push(...message.content.filter((block) => block.type === "toolCall"));
      if (message.role !== "toolResult") continue;
      const call = open.shift();
      const [mark, text] = [String(call?.arguments.mark), textIn(message)];
      if (call?.id !== message.toolCallId) yield `${key} has the result of ${message.toolCallId} out of its order`;
      else if (message.toolName !== "look") continue;
      else if (!message.isError && !text.includes(mark)) yield `the look ${mark} got the result "${text}"`;
      else if (text.startsWith("Not run") && ran.has(mark)) yield `the look ${mark} ran, and is said not to have`;
    }
  }
}

function* deliveredOnce({ tasks, events, posts, accepted }: Evidence): Generator<string> {
  const postsFor = Map.groupBy(posts, (post) => post.taskId);
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const hooks = new Map(accepted.filter((each) => each.via !== "send").map((each) => [each.taskId, each.sender]));
  for (const task of tasks) {
    if (task.childSessionKey) {
      const arrivals = messagesOf(events.get(task.requesterSessionKey) ?? []).filter(({ message }) =>
        message.role === "toolResult"
          ? message.toolName === "subagents" && textIn(message).includes(task.id) && textIn(message).includes('"reply"')
          : message.role === "user" && labelIn(textIn(message)) === `r${task.id}`,
      );
      const parent = byId.get(task.parentTaskId ?? "");
      if (parent?.kind === "api" && (parent.finishedAt ?? "") < (task.finishedAt ?? ""))
        yield `the started task ${parent.id} ended before its child`;
      if (arrivals.length !== 1) yield `the result of ${task.id} reached its parent ${arrivals.length} times`;
    }
    // The run that a child's result starts answers whoever asked its parent.
    const asker = task.childSessionKey ? undefined : hooks.get(byId.get(task.parentTaskId ?? "")?.id ?? task.id);
    const got = (postsFor.get(task.id) ?? []).filter((post) => post.conversation !== asker || !isWaitNotice(post));
    // A post may be repeated, but only under the same id, by which the receiver knows it.
    const ids = new Set(got.map((post) => post.webhookId)).size;
    if (ids !== (asker ? 1 : 0))
      yield `${task.id} was posted under ${ids} ids, for ${asker ?? "nobody"} (${task.deliveryStatus}: ${task.deliveryError})`;
    for (const { conversation, text } of got) {
      const isRight = conversation === asker && (task.status !== "succeeded" || text === task.result);
      if (!isRight) yield `${task.id} was posted to ${conversation} as "${text}"`;
    }
  }
}
