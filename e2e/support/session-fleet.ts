import { type Client, errorOf } from "@muster/client";
import { type CreateKeyInput, type ErrorBody, type InvokeOutput, type Task, textOf } from "@muster/protocol";
import pg from "pg";
import { afterAll, beforeAll } from "vitest";
import {
  type Config,
  configFor,
  type Gateway,
  type Model,
  type ModelRequest,
  type Reply,
  type Script,
  startGateway,
  startModel,
  until,
} from "./index.ts";

/** A gateway whose model plays the parts that tests write, and otherwise answers "noted". */
export class Fleet {
  gateway!: Gateway;
  model!: Model;
  readonly #parts = new Map<string, Script>();
  #count = 0;

  /** Shared by the tests of a file. */
  constructor(config: Config) {
    beforeAll(async () => {
      this.model = await startModel((request) => this.#parts.get(cueOf(request))?.(request) ?? "noted");
      this.gateway = await startGateway({ config: configFor(this.model, config) });
    });
    afterAll(async () => {
      await this.gateway.stop();
      await this.model.stop();
    });
  }

  get client(): Client {
    return this.gateway.client;
  }

  get api(): Client["api"] {
    return this.gateway.client.api;
  }

  /** Returns a cue. A session plays the part of the latest cue that it was sent. */
  part(script: Script): string {
    const cue = `cue#${++this.#count}#`;
    this.#parts.set(cue, script);
    return cue;
  }

  /** A part that takes one step for each of its replies, and then says "done". */
  steps(...steps: (Reply | string | Script)[]): string {
    return this.part((request) => {
      const start = request.messages.findLastIndex(({ role, text }) => role === "user" && CUE.test(text));
      const step = steps[request.messages.slice(start).filter(({ role }) => role === "assistant").length] ?? "done";
      return typeof step === "function" ? step(request) : step;
    });
  }

  requestsFor(cue: string): ModelRequest[] {
    return this.model.requests.filter((request) => cueOf(request) === cue);
  }

  newKey(agentId = "main"): string {
    return `agent:${agentId}:test-${++this.#count}`;
  }

  async session(agentId = "main"): Promise<string> {
    return (await this.api.sessions.create.mutate({ agentId })).sessionKey;
  }

  async send(sessionKey: string, message: string): Promise<string> {
    return (await this.api.sessions.send.mutate({ sessionKey, message })).taskId;
  }

  /** Writes an odd number of messages to a new session at once, as the history that an OpenAI client brings. */
  async fill(sessionKey: string, texts: string[]): Promise<void> {
    const messages = texts.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
    const request = { body: { model: "muster", messages }, headers: { "x-session-key": sessionKey } };
    const response = await this.gateway.fetch("/v1/chat/completions", request);
    const answer = await response.text();
    if (!response.ok) throw new Error(answer);
  }

  async clientWith(grant: Omit<CreateKeyInput, "name">): Promise<Client> {
    return this.gateway.clientFor((await this.api.keys.create.mutate({ name: "test", ...grant })).key);
  }

  /** A direct call's structured result. */
  // oxlint-disable-next-line typescript/no-explicit-any
  async tool(sessionKey: string, tool: string, parameters = {}, client = this.client): Promise<any> {
    const output: InvokeOutput = await client.api.tools.invoke.mutate({ sessionKey, tool, parameters });
    return output.result.details;
  }

  task(id: string): Promise<Task> {
    return this.api.tasks.get.query({ id });
  }

  taskWhen(id: string, condition: (task: Task) => unknown): Promise<Task> {
    return until(async () => {
      const task = await this.task(id);
      return !!condition(task) && task;
    }, 60_000);
  }

  /** What a task started in other sessions, oldest first, once there are this many. */
  childrenOf(id: string, count = 1): Promise<[Task, ...Task[]]> {
    return until(async () => {
      const { task, children } = await this.api.tasks.detail.query({ id });
      const elsewhere = children.filter((child) => child.sessionKey !== task.sessionKey);
      return elsewhere.length >= count && (elsewhere as [Task]);
    }, 60_000);
  }

  /** Resolves once the ledger holds no work and no undelivered result. */
  async settled(): Promise<void> {
    await until(async () => {
      const { items } = await this.api.tasks.list.query({ limit: 200 });
      return items.every((task) => task.finishedAt && task.deliveryStatus !== "pending");
    }, 60_000);
  }

  /** Brings the time limits of all started tasks this much nearer. */
  async passTime(seconds: number): Promise<void> {
    const database = new pg.Client(this.gateway.databaseUrl);
    await database.connect();
    const statement = `
      SELECT FROM graphile_worker.jobs,
        graphile_worker.reschedule_jobs(ARRAY[jobs.id], run_at => jobs.run_at - make_interval(secs => $1))
      WHERE task_identifier = 'timeOut'`;
    await database.query(statement, [seconds]).finally(() => database.end());
  }

  /** The texts that came into a session, as messages or as tools' results, and that hold `part`. */
  async received(sessionKey: string, part = ""): Promise<string[]> {
    const { items } = await this.api.sessions.history.query({ sessionKey, limit: 200 });
    const texts = items.filter(({ role }) => role !== "assistant").map(({ content }) => textOf(content));
    return texts.filter((text) => text.includes(part));
  }
}

const CUE = /cue#\d+#/;

function cueOf({ messages }: ModelRequest): string {
  return CUE.exec(messages.findLast(({ role, text }) => role === "user" && CUE.test(text))?.text ?? "")?.[0] ?? "";
}

export function call(name: string, args: Record<string, unknown> = {}): Reply {
  return { calls: [{ name, args }] };
}

export function spawn(message: string, options: Record<string, unknown> = {}): Reply {
  return call("sessions_spawn", { message, ...options });
}

/** The gateway's account of why a call failed. */
export function failure(attempt: Promise<unknown>): Promise<ErrorBody> {
  return attempt.then((value) => {
    throw new Error(`The call succeeded: ${JSON.stringify(value)}`);
  }, errorOf);
}
