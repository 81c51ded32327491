import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import OpenAI from "openai";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bash, scripts, transcript } from "../support/run-probes.ts";
import { configFor, finished, gate, type Gateway, type Model, startGateway, startModel } from "../support/index.ts";
import { flat } from "../support/pictures.ts";

describe("tools, with no model", () => {
  let gateway: Gateway;
  const inWorkspace = (name: string) => join(gateway.workspace("deployer"), name);

  beforeAll(async () => {
    const list = [
      { id: "main", default: true, tools: { deny: ["bash"] } },
      { id: "deployer" },
      { id: "boxed", sandbox: { mode: "all" } },
    ];
    gateway = await startGateway({
      config: { agents: { list }, limits: { keyCallsPerSecond: 1, requestBytes: 10_000 } },
      // The folder is relative to where the command runs, which is the workspace.
      env: { PATH: `bin:${process.env.PATH}`, DOCKER_HOST: "unix:///nonexistent/docker.sock" },
    });
    mkdirSync(inWorkspace("bin"), { recursive: true });
    writeFileSync(inWorkspace("bin/kubectl"), '#!/bin/sh\necho "kubectl $*"\n', { mode: 0o755 });
    writeFileSync(inWorkspace("note.txt"), "for the deployer\n");
  });
  afterAll(() => gateway.stop());

  test("curl lists an agent's tools and runs a command", async () => {
    async function curl(path: string, ...more: string[]) {
      const headers = ["-H", `Authorization: Bearer ${gateway.adminKey}`, "-H", "X-Agent-Id: deployer"];
      const url = `http://localhost:${new URL(gateway.url).port}${path}`;
      return JSON.parse((await promisify(execFile)("curl", ["--noproxy", "*", url, ...headers, ...more])).stdout);
    }
    expect((await curl("/v1/tools")).tools).toContainEqual({
      name: "bash",
      description: expect.any(String),
      parameters: expect.objectContaining({ type: "object", required: ["command"] }),
    });
    const command = "kubectl get pods -n production";
    const body = JSON.stringify({ tool: "bash", parameters: { command } }, null, 2);
    const stdout = `${command}\n`;
    expect(await curl("/v1/tools/invoke", "-X", "POST", "-H", "Content-Type: application/json", "-d", body)).toEqual({
      ok: true,
      taskId: expect.any(String),
      result: {
        content: [{ type: "text", text: stdout }],
        details: { stdout, stderr: "", exitCode: 0, durationMs: expect.any(Number), truncated: false, timedOut: false },
      },
    });
  });

  describe.for(["/v1/tools/invoke", "/tools/invoke"])("%s", (path) => {
    const invoke = async (body: unknown, options: Parameters<Gateway["fetch"]>[1] = {}) => {
      const response = await gateway.fetch(path, { body, ...options });
      return { status: response.status, ...(await response.json()) };
    };
    const shell = (command: string, more = {}) => ({ agentId: "deployer", tool: "exec", args: { command, ...more } });
    const file = path.replaceAll("/", "_");

    test("takes every spelling of the tool, its parameters and the agent", async () => {
      const agents = [
        [{ agentId: "deployer" }, {}],
        [{ sessionKey: "agent:deployer:main" }, {}],
        [{}, { "X-Agent-Id": "Deployer" }],
        [{ sessionKey: "main" }, { "x-openclaw-agent-id": "deployer" }],
      ] as const;
      for (const tool of [{ tool: "read" }, { name: "file_read" }]) {
        for (const parameters of ["parameters", "params", "args"]) {
          for (const [agent, headers] of agents) {
            const body = { ...tool, ...agent, action: "json", [parameters]: { path: "note.txt" } };
            expect((await invoke(body, { headers })).result.content[0].text).toContain("for the deployer");
          }
        }
      }
    });

    test("answers 200 for a failed command, a timeout and a dry run", async () => {
      expect(await invoke(shell("echo no >&2; exit 3"))).toMatchObject({
        status: 200,
        result: { details: { exitCode: 3, stderr: "no\n" } },
      });
      expect(await invoke(shell("sleep 600", { timeoutSeconds: 0.05 }))).toMatchObject({
        status: 200,
        result: { details: { timedOut: true } },
      });
      expect(await invoke({ ...shell("touch dry"), dryRun: true })).toMatchObject({ status: 200, dryRun: true });
      expect(existsSync(inWorkspace("dry"))).toBe(false);
    });

    test("runs once for an idempotency key, and answers 409 to another body", async () => {
      const body = shell(`echo ran >> ${file}; echo $RANDOM`);
      const headers = { "Idempotency-Key": path };
      const [first, ...others] = await Promise.all([
        invoke({ ...body, idempotencyKey: path }),
        invoke(body, { headers }),
        invoke(body, { headers }),
      ]);
      for (const other of others) expect(other).toMatchObject({ taskId: first.taskId, result: first.result });
      expect(readFileSync(inWorkspace(file), "utf8")).toBe("ran\n");
      expect(await invoke(shell("true"), { headers })).toMatchObject({ status: 409, error: { type: "conflict" } });
    });

    test("streams output while the command runs", async () => {
      const body = shell(`echo early; until [ -e ${file}.go ]; do sleep 0.02; done`);
      const response = await gateway.fetch(path, { body, headers: { accept: "text/event-stream" } });
      let text = "";
      for await (const piece of response.body!.pipeThrough(new TextDecoderStream())) {
        text += piece;
        if (text.includes("early")) writeFileSync(inWorkspace(`${file}.go`), "");
      }
      expect(text.match(/(?<=^event: ).*/gm)).toEqual(["started", "output", "result"]);
    });

    test.for<[string, number, string, unknown]>([
      ["no tool", 400, "tool", {}],
      ["broken JSON", 400, "JSON", "{"],
      ["a missing parameter", 400, "path", { tool: "read" }],
      ["a misspelled field", 400, "dryrun", { tool: "read", dryrun: true }],
      ["spellings that disagree", 400, "disagree", { tool: "read", name: "write" }],
      ["an unknown agent", 400, "nobody", { tool: "read", agentId: "nobody" }],
      ["a denied tool", 403, "tools.deny", { tool: "exec", args: { command: "true" } }],
      ["an unknown tool", 404, "teleport", { tool: "teleport" }],
      ["a missing session", 404, "agent:main:gone", { tool: "read", sessionKey: "agent:main:gone" }],
      ["a body over the limit", 413, "limits.requestBytes", { tool: "x".repeat(10_000) }],
      ["a sandbox that is away", 503, "andbox", { ...shell("true"), agentId: "boxed" }],
    ])("refuses %s with %i", async ([, status, cause, body]) => {
      expect(await invoke(body)).toMatchObject({
        status,
        ok: false,
        error: { type: expect.any(String), message: expect.stringContaining(cause) },
      });
    });

    test("answers 401 without a good key, and 429 past a key's rate", async () => {
      const body = { tool: "glob", args: { pattern: "*" } };
      for (const key of [null, "wrong"]) expect(await invoke(body, { key })).toMatchObject({ status: 401, ok: false });
      const { key } = await gateway.client.api.keys.create.mutate({ name: path, role: "operator" });
      const burst = await Promise.all(Array.from({ length: 10 }, () => gateway.fetch(path, { body, key })));
      expect(new Set(burst.map(({ status, headers }) => `${status} ${headers.get("retry-after")}`))).toEqual(
        new Set(["200 null", "429 1"]),
      );
    });
  });
});

describe("OpenAI's client", () => {
  const { route, add } = scripts();
  let model: Model;
  let gateway: Gateway;
  let openai: OpenAI;

  const user = (content: string) => ({ role: "user", content }) as const;
  const requestsOf = (name: string) => model.requests.filter(({ lastUser }) => lastUser === name);
  const countsMessages = () => add(({ messages }) => `${messages.length}`).name;
  async function ask(name: string, body = {}, headers = {}, client = openai) {
    const answer = await client.chat.completions.create(
      { model: "muster", messages: [user(name)], ...body },
      { headers },
    );
    return answer.choices[0]!.message.content;
  }

  beforeAll(async () => {
    model = await startModel(route);
    const models = { providers: { local: { models: [{ id: "small", input: ["text", "image"] }] } } };
    const agents = { list: [{ id: "main", default: true }, { id: "deployer" }] };
    gateway = await startGateway({ config: configFor(model, { models, agents }) });
    openai = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: gateway.adminKey });
  });
  afterAll(() => Promise.all([gateway.stop(), model.stop()]));

  test("lists the agents as models, and each spelling reaches its agent", async () => {
    const { data } = await openai.models.list();
    expect(data.map(({ id }) => id)).toEqual(["muster", "muster/main", "muster/deployer"]);

    const { name } = add(({ system }) => (system.includes(gateway.workspace("deployer")) ? "deployer" : "main"));
    for (const each of ["muster", "openclaw", "openclaw/default"])
      expect(await ask(name, { model: each })).toBe("main");
    for (const each of ["muster/deployer", "openclaw/deployer"])
      expect(await ask(name, { model: each })).toBe("deployer");
    expect(await ask(name, {}, { "x-openclaw-agent-id": "deployer" })).toBe("deployer");
  });

  test("gets the last reply as JSON, and all that was said as a stream", async () => {
    const { name } = add(({ lastToolResult }) =>
      lastToolResult ? { text: "It is all done.", chunkDelayMs: 5 } : { text: "Let me look.", ...bash("echo x") },
    );
    const request = { model: "muster", messages: [user(name)] };
    const usage = { prompt_tokens: 200, completion_tokens: 40, total_tokens: 240 };
    const { data, response } = await openai.chat.completions.create(request).withResponse();
    expect(data).toMatchObject({
      choices: [{ message: { content: "It is all done." }, finish_reason: "stop" }],
      usage,
    });
    expect(await finished(gateway.client, response.headers.get("x-task-id")!)).toMatchObject({ status: "succeeded" });

    const stream = openai.chat.completions.stream({ ...request, stream_options: { include_usage: true } });
    expect(await stream.finalChatCompletion()).toMatchObject({
      choices: [{ message: { content: "Let me look.\n\nIt is all done." }, finish_reason: "stop" }],
      usage,
    });
  });

  test("keeps a session by header or by user and key, and otherwise none", async () => {
    const name = countsMessages();
    expect([await ask(name), await ask(name)]).toEqual(["1", "1"]);
    expect(await ask(name, {}, { "X-Session-Key": "agent:main:kept" })).toBe("1");
    expect(await ask(name, {}, { "x-openclaw-session-key": "kept" })).toBe("3");
    const [a, b] = ["a", "b"].map((each) => ({ model: "openclaw", user: each }));
    expect([await ask(name, a), await ask(name, b)]).toEqual(["1", "1"]);
    expect(await ask(name, a)).toBe("3");
    const { key } = await gateway.client.api.keys.create.mutate({ name: "other", role: "operator" });
    expect(await ask(name, a, {}, openai.withOptions({ apiKey: key }))).toBe("1");
  });

  test("history seeds a new session, and is not added to it again", async () => {
    const { name, sessionKey } = add(() => "ok");
    const headers = { "X-Session-Key": sessionKey };
    const messages = [{ role: "system", content: "Be brief." }, user("hi"), { role: "assistant", content: "hello" }];
    await ask(name, { messages: [...messages, user(name)] }, headers);
    await ask(name, { messages: [...messages, user(name), { role: "assistant", content: "ok" }, user(name)] }, headers);
    const exchange = [`user: ${name}`, "assistant: ok"];
    expect(await transcript(gateway.client, sessionKey)).toEqual([
      "user: hi",
      "assistant: hello",
      ...exchange,
      ...exchange,
    ]);
    expect(requestsOf(name).map(({ system }) => system.includes("Be brief."))).toEqual([true, true]);
  });

  test("an image reaches the model, and a link to one is refused", async () => {
    const { name } = add(() => "a dot");
    const url = `data:image/png;base64,${(await flat(1, 1).png().toBuffer()).toString("base64")}`;
    const showing = (image: string) => {
      const content = [
        { type: "text", text: name },
        { type: "image_url", image_url: { url: image } },
      ];
      return ask(name, { messages: [{ role: "user", content }] });
    };
    expect(await showing(url)).toBe("a dot");
    expect(requestsOf(name)[0]!.messages[0]!.content).toContainEqual({ type: "image_url", image_url: { url } });
    await expect(showing(`${model.url}/dot.gif`)).rejects.toThrow(/400.*base64 data: URL/);
  });

  test.for<[RegExp, object]>([
    [/model:/, { model: "gpt-5" }],
    [/nobody/, { model: "muster/nobody" }],
    [/messages:/, { messages: [{ role: "assistant", content: "hello" }] }],
    [/functions:/, { functions: [{ name: "mine" }] }],
    [/n:/, { n: 2 }],
  ])("a 400 names %s", async ([cause, body]) => {
    await expect(ask("unsent", body)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(cause) });
  });

  test("a failed run is an error that the client does not repeat", async () => {
    const { name } = add(() => ({ status: 400, text: "out of credit" }));
    await expect(ask(name)).rejects.toThrow(/502.*out of credit/);
    expect(requestsOf(name)).toHaveLength(1);
    const stream = openai.chat.completions.stream({ model: "muster", messages: [user(name)] });
    await expect(stream.finalContent()).rejects.toThrow(/out of credit/);
    expect(requestsOf(name)).toHaveLength(2);
  });

  test("an idempotency key replays the reply, after a hang-up and after a reset", async () => {
    const reply = gate();
    const { name, sessionKey } = add(async () => (await reply.wait(), "only once"));
    const headers = { "Idempotency-Key": name, "X-Session-Key": sessionKey };
    const stream = await openai.chat.completions.create(
      { model: "muster", messages: [user(name)], stream: true },
      { headers },
    );
    stream.controller.abort();
    reply.open();
    expect(await ask(name, {}, headers)).toBe("only once");
    await gateway.client.api.sessions.reset.mutate({ sessionKey });
    expect(await ask(name, {}, headers, openai.withOptions({ timeout: 15_000, maxRetries: 0 }))).toBe("only once");
    expect(requestsOf(name)).toHaveLength(1);
  });
});
