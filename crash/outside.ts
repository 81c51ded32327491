import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "@muster/protocol";
import { type ModelRequest, type Reply, startModel } from "../e2e/support/index.ts";
import { isGatewayNote, labelIn } from "./check.ts";
import type { Post } from "./evidence.ts";
import { chance, pick } from "./random.ts";

const MODEL_FAILURES: Reply[] = [
  { status: 500 },
  { status: 503 },
  { status: 529 },
  { status: 429, headers: { "retry-after": "1" } },
  { calls: [{ name: "bash", args: { command: "true" } }], breakInArguments: true },
];

export interface Outside extends AsyncDisposable {
  modelUrl: string;
  receiverUrl: string;
  posts: Post[];
  /** While set, the model and the receiver refuse everything. */
  outage: boolean;
  /** Called before the model asks a gateway to run a command. That reply waits for it. While set, the model does not fail. */
  beforeCommand: ((gateway: number, label: string) => Promise<void> | void) | null;
  /** Called when a gateway asks the model about a poison message. It gets no answer. */
  onPoison: (gateway: number) => void;
}

/** The model and the webhook receiver. A gateway's API key is its number, which tells the model who is asking. */
export async function startOutside(seed: number, effectsPath: string): Promise<Outside> {
  let requests = 0;
  async function answer(request: ModelRequest): Promise<Reply> {
    const messages = request.messages.filter(({ text }) => !isGatewayNote(text));
    const label = labelIn(messages.findLast(({ role }) => role === "user")?.text ?? "");
    await sleep(chance(seed, "latency", label) * 150);
    const gateway = Number(request.headers.authorization?.at(-1));
    if (label.startsWith("p")) return (outside.onPoison(gateway), { hang: true });
    requests++;
    if (!outside.beforeCommand && chance(seed, "failure", requests) < (outside.outage ? 1 : 0.01))
      return pick(MODEL_FAILURES, seed, "kind", requests);
    const reply = replyTo(messages, label);
    if (reply.calls?.[0]?.name === "bash") await outside.beforeCommand?.(gateway, label);
    return reply;
  }

  /** Two calls that run together, a command, and two more. Half of these replies are slow, so that calls start early. */
  function looksAround(label: string): Reply {
    const look = (place: number): NonNullable<Reply["calls"]>[number] => ({
      name: "look",
      args: { mark: `${label}/${requests}.${place}` },
    });
    const command = { name: "bash", args: { command: `echo ${label} >> '${effectsPath}'` } };
    return { calls: [look(0), look(1), command, look(3), look(4)], chunkDelayMs: pick([0, 10], seed, "pace", label) };
  }

  function replyTo(messages: ModelRequest["messages"], label: string): Reply {
    const results = messages
      .slice(messages.findLastIndex(({ role }) => role === "user"))
      .filter(({ role }) => role === "tool");
    const plans = { m: ["text", "command", "command", "looks", "child", "awaited child"], c: ["text", "command"] }[
      label[0]!
    ];
    const plan = pick(plans ?? ["text"], seed, "plan", label);
    const call = (name: string, args: Record<string, unknown>): Reply => ({ calls: [{ name, args }] });
    if (results.length === 0 && plan === "command")
      return call("bash", { command: `echo ${label} >> '${effectsPath}'` });
    if (results.length === 0 && plan === "looks") return looksAround(label);
    if (results.length === 0 && plan.endsWith("child"))
      return call("sessions_spawn", { message: `c${label.slice(1)}` });
    const taskId = /"taskId":"(.+?)"/.exec(results[0]?.text ?? "")?.[1];
    if (results.length === 1 && plan === "awaited child" && taskId)
      return call("subagents", { action: "wait", taskId });
    return { text: `re ${label}` };
  }

  const model = await startModel(answer, { record: false });
  const receiver = createServer((request, response) => {
    json(request).then(
      (body) => {
        // A callback carries the task.
        const { data: task } = body as { data?: Task };
        const post = task ? { conversation: task.metadata.sender, taskId: task.id, text: task.result ?? "" } : body;
        if (!outside.outage)
          outside.posts.push({ ...(post as Post), webhookId: String(request.headers["webhook-id"]) });
        response.writeHead(outside.outage ? 503 : 204).end();
      },
      () => response.destroy(),
    );
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const outside: Outside = {
    modelUrl: model.url,
    receiverUrl: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`,
    posts: [],
    outage: false,
    beforeCommand: null,
    onPoison: () => {},
    async [Symbol.asyncDispose]() {
      receiver.close().closeAllConnections();
      await model.stop();
    },
  };
  return outside;
}
