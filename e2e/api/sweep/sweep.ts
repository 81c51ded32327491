// Sends generated inputs to every tool, procedure and other way in of a real gateway. The property test and the benchmark share it.
import { setTimeout as sleep } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { isFinal } from "@muster/protocol";
import * as fc from "fast-check";
import { invoke, issue, openSocket } from "../../support/access.ts";
import { serve } from "../../support/chat/server.ts";
import { hook, HOOK_SECRET } from "../../support/chat/webhook.ts";
import {
  configFor,
  finished,
  type Gateway,
  type GatewayOptions,
  type Reply,
  startGateway,
  startModel,
  turn,
} from "../../support/index.ts";
import { fieldsOf, type Fixtures, REVISION, SESSION } from "./fields.ts";
import { inputsFor, type Schema } from "./inputs.ts";

export interface Target {
  name: string;
  kind: "tool" | "route" | "mutation" | "query" | "subscription";
  /** The same ones for the same seed. */
  inputs(seed: number, count: number): Promise<unknown[]>;
}

export interface Sweep extends AsyncDisposable {
  gateway: Gateway;
  /** Those that write come first, so that those that read meet what they stored. */
  targets: Target[];
  /**
   * Returns what was wrong with the answer, or null for a result or a clear refusal. The `other` way is a call by a
   * model for a tool, and a call by a viewer for what only reads.
   */
  send(target: Target, input: unknown, other: boolean): Promise<string | null>;
  /** Undoes what the last call did to the config. */
  restore(): Promise<void>;
}

interface Operation {
  "x-trpc-type"?: Target["kind"];
  requestBody?: { content: Record<string, { schema: Schema }> };
  parameters?: { content?: Record<string, { schema: Schema }> }[];
}

interface Offered {
  name: string;
  parameters: Schema;
}

/** No direct call can reach these. */
const FOR_MODELS = ["ask_user"];
const ORDER = ["tool", "route", "mutation", "query", "subscription"];
const [CHAT, HOOK, MCP] = ["/v1/chat/completions", "/hooks/{account}", "/mcp"];
/** The gateway's own description of `/mcp` says only that it takes JSON-RPC. */
const MCP_MESSAGE: Schema = {
  type: "object",
  required: ["jsonrpc", "id", "method", "params"],
  properties: {
    jsonrpc: { const: "2.0" },
    id: { type: ["string", "integer"] },
    method: { type: "string" },
    params: {
      type: "object",
      properties: { name: { type: "string" }, arguments: { type: "object" }, _meta: { type: "object" } },
    },
  },
};
const ANSWER_MS = 60_000;
const UNCLEAR = /Something went wrong in the gateway|The database is not reachable/;

export async function startSweep(options: GatewayOptions = {}): Promise<Sweep> {
  await using stack = new AsyncDisposableStack();
  let call: NonNullable<Reply["calls"]>[number] | undefined;
  let offered: Offered[] = [];
  const model = stack.use(
    await startModel(
      ({ lastUser, lastToolResult, body }) => {
        if (lastUser === "offer")
          offered = (body as { tools: { function: Offered }[] }).tools.map((tool) => tool.function);
        return call && lastUser === "call" && lastToolResult === undefined ? { calls: [call] } : "ok";
      },
      { record: false },
    ),
  );
  const site = stack.use(await serve(() => ({})));
  const gateway = stack.use(await startGateway(options));
  const { api } = gateway.client;
  const document = configFor(model, {
    agents: { entries: { main: { default: true }, spare: {} } },
    tools: {
      alsoAllow: ["gateway.*", "node.invoke"],
      sessions: { visibility: "all" },
      web: { search: { searxng: { baseUrl: site.url } } },
    },
    browser: { allowedHosts: [new URL(site.url).host] },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: site.url } } } },
    limits: { keyCallsPerSecond: 100_000 },
  });
  const first = await api.config.set.mutate({ baseRevision: "0", document });
  let { revision } = first;
  async function restore(): Promise<void> {
    if ((await api.config.revisions.query({ limit: 1 })).items[0]?.revision === revision) return;
    ({ revision } = await api.config.rollback.mutate({ revision: first.revision }));
  }
  const fixtures = await makeFixtures(gateway, site.url);
  const viewer = await issue(gateway, { role: "viewer" });
  let calls = 0;

  async function byModel(name: string, args: unknown): Promise<string> {
    call = { name: name.replace(".", "_"), args: JSON.stringify(args) };
    const sessionKey = `${SESSION}-${++calls}`;
    const { taskId: id } = await api.sessions.send.mutate({ sessionKey, message: "call" });
    for (const deadline = Date.now() + ANSWER_MS; Date.now() < deadline;) {
      const { status, waitingOn, error } = await api.tasks.wait.query({ id, timeoutSeconds: 0.2 });
      if (waitingOn) await api.tasks.cancel.mutate({ id });
      if (status === "lost") throw new Error("The run was lost");
      if (isFinal(status)) return error ?? "";
    }
    throw new Error("The run did not end");
  }

  async function subscribe(path: string, input: unknown, key: string): Promise<string> {
    using socket = await openSocket(gateway, key);
    socket.ws.send(JSON.stringify({ id: 1, method: "subscription", params: { path, input } }));
    for (const deadline = Date.now() + ANSWER_MS; Date.now() < deadline; await sleep(5)) {
      if (socket.ws.readyState === socket.ws.CLOSED)
        return (await socket.closed) === 1009 ? "" : "Something went wrong in the gateway";
      if (socket.frames.length === 0) continue;
      // A stream may rightly be silent, so only its first moments are read.
      await sleep(30);
      return JSON.stringify(socket.frames.map(({ error }) => error));
    }
    throw new Error("The subscription was not answered");
  }

  async function post(path: string, body: unknown, key: string): Promise<string> {
    const signal = AbortSignal.timeout(ANSWER_MS);
    const headers = { accept: "application/json, text/event-stream" };
    const response = await gateway.fetch(path, { key, headers, body: JSON.stringify(body ?? null), signal });
    const answer = await response.text();
    if (response.status === 500) throw new Error(answer.slice(0, 200));
    return response.ok ? "" : answer;
  }

  async function postHook(message: object): Promise<string> {
    const { httpStatus, taskId, error } = await hook(gateway, message);
    if (httpStatus === 500) throw new Error(error?.message);
    return (taskId ? (await finished(gateway.client, taskId)).error : error?.message) ?? "";
  }

  /** Returns the refusal, if there was one. */
  function deliver({ name, kind }: Target, input: unknown, other: boolean): Promise<string> {
    const key = other && (kind === "query" || kind === "subscription") ? viewer.key : gateway.adminKey;
    if (kind === "subscription") return subscribe(name, input, key);
    if (kind === "route") return name === HOOK ? postHook(input as object) : post(name, input, key);
    if (kind !== "tool") return post(`/trpc/${name}`, input, key);
    const dryRun = name === "gateway.restart";
    if ((other || FOR_MODELS.includes(name)) && !dryRun) return byModel(name, input);
    return post("/v1/tools/invoke", { tool: name, sessionKey: SESSION, parameters: input, dryRun }, key);
  }

  await finished(gateway.client, (await api.sessions.send.mutate({ sessionKey: SESSION, message: "offer" })).taskId);
  const targets = (await findTargets(gateway, offered)).map(({ name, kind, schema }): Target => ({
    name,
    kind,
    inputs: async (seed, numRuns) =>
      schema
        ? fc.sample(inputsFor(schema, fieldsOf(name, fixtures)), { seed: seed + crc32(name), numRuns, unbiased: true })
        : [undefined, undefined],
  }));
  const owned = stack.move();
  return {
    gateway,
    targets: targets.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind)),
    async send(target, input, other) {
      const current = (input as { baseRevision?: unknown } | undefined)?.baseRevision === REVISION;
      const printed = gateway.output().length;
      const fault = await deliver(
        target,
        current ? { ...(input as object), baseRevision: revision } : input,
        other,
      ).then(
        (refusal) => UNCLEAR.exec(refusal)?.[0],
        (error: unknown) => String(error),
      );
      const logged = /.*Unexpected error.*/.exec(gateway.output().slice(printed))?.[0].slice(0, 600);
      return logged ?? fault ?? null;
    },
    restore,
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

/** Asked of the gateway, which answers from its router and its registry of tools. So a new one is swept too. */
async function findTargets(
  gateway: Gateway,
  offered: Offered[],
): Promise<{ name: string; kind: Target["kind"]; schema: Schema | undefined }[]> {
  const { paths } = (await (await gateway.fetch("/openapi.json")).json()) as {
    paths: Record<string, Record<string, Operation>>;
  };
  const procedures = Object.entries(paths).flatMap(([path, methods]) =>
    Object.values(methods).flatMap(({ "x-trpc-type": kind, requestBody, parameters }) => {
      const schema = (requestBody ?? parameters?.[0])?.content?.["application/json"]?.schema;
      return kind ? { name: path.replace("/trpc/", ""), kind, schema } : [];
    }),
  );
  const routes = [CHAT, "/v1/responses", "/v1/responses/compact", HOOK, MCP].map((name) => {
    const described = paths[name]?.post?.requestBody?.content["application/json"]?.schema;
    if (!described) throw new Error(`The gateway describes no POST ${name}`);
    return { name, kind: "route" as const, schema: name === MCP ? MCP_MESSAGE : described };
  });
  const { tools } = gateway.client.api;
  const off = (await tools.explain.query({})).items.filter(
    ({ allowed, tool }) => !allowed && !FOR_MODELS.includes(tool),
  );
  if (off.length > 0) throw new Error(`Allow these in the sweep's config: ${off.map(({ tool }) => tool).join(", ")}`);
  const { tools: items } = await tools.list.query({});
  return [
    ...procedures,
    ...routes,
    ...[...items, ...offered.filter(({ name }) => FOR_MODELS.includes(name))].map(({ name, parameters }) => ({
      name,
      kind: "tool" as const,
      schema: parameters,
    })),
  ];
}

async function makeFixtures(gateway: Gateway, site: string): Promise<Fixtures> {
  const { api } = gateway.client;
  const content = `${"a line of a large file\r\n".repeat(70_000)}the end`;
  await invoke(gateway, { tool: "write", parameters: { path: "scratch/large.txt", content } });
  const schedule = { kind: "interval", everySeconds: 86_400 } as const;
  const [task, automation, key, { conversationRef }] = await Promise.all([
    turn(gateway.client, SESSION, "hello"),
    api.automations.create.mutate({ name: "sweep", message: "hello", schedule }),
    issue(gateway),
    api.conversations.open.mutate({ agentId: "main", channel: "webhook", account: "ops", kind: "direct", peerId: "a" }),
  ]);
  return { site, home: gateway.home, taskId: task.id, automationId: automation.id, keyId: key.id, conversationRef };
}
