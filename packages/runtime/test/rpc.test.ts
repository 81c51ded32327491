import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { startModel } from "../../../e2e/support/model.ts";
import { type LoopRequest, type Program, runRpcLoop } from "../src/index.ts";
import { sourcesFor } from "../src/rpc/shipped-program.ts";
import { calling, user } from "./harness.ts";
import { isRunning, program, recording } from "./program-harness.ts";

const agent = program("rpc-agent.mjs", { env: { TOKEN: "program-secret" } });

async function run(text: string, overrides: Partial<LoopRequest> = {}, which: Program | { cwd: string } = agent) {
  const { request, seen } = recording(text, overrides);
  await runRpcLoop(request, which);
  return seen;
}

test("a plain exchange works, and the program gets no credentials but its own", async () => {
  const { answer, replies } = await run("inspect", { extra: [1] } as object);
  const { params, env } = JSON.parse(answer);
  expect(params).toMatchObject({ model: "local/small", tools: [{ name: "echo" }], extra: [1] });
  expect(params.messages).toEqual([{ role: "user", content: "inspect" }]);
  expect(answer).not.toMatch(/provider-secret|gateway-secret/);
  expect(Object.keys(env).filter((name) => !/^(PATH|HOME|LANG.*|LC_.*|TZ|__CF.*)$/.test(name))).toEqual(["TOKEN"]);
  expect(replies).toMatchObject([
    { stopReason: "stop", usage: { inputTokens: 50, outputTokens: 10, cacheReadTokens: 0 } },
  ]);
});

test("deltas stream, and the thinking is kept", async () => {
  const seen = await run("stream");
  expect(seen).toMatchObject({ text: "One two", thinking: "Hm." });
  expect(seen.replies[0]?.content).toMatchObject([{ thinking: "Hm." }, { text: "One two" }]);
});

test("a tool call is stored before it runs, and open calls run before the program starts", async () => {
  const seen = await run('tool echo {"n": 1}');
  expect(seen).toMatchObject({ order: ["toolUse", "call echo", "stop"], answer: "The tool said: pong" });
  expect(seen.replies[0]?.content).toMatchObject([{ text: "Checking." }, { name: "echo", arguments: { n: 1 } }]);
  const resumed = await run("", { messages: [user("tool echo"), calling("a")] });
  expect(resumed).toMatchObject({ order: ["call echo", "stop"], answer: "The tool said: pong" });
});

test("a step's calls run in order, and its other fields cannot be forged", async () => {
  const seen = await run(`ask assistant.step ${JSON.stringify({ ...calling("a", "b"), local: true })}`);
  expect(seen.order).toEqual(["toolUse", "call echo", "call echo", "stop"]);
  expect(seen.replies[0]).toEqual(calling("a", "b"));
  expect(JSON.parse(seen.answer).result.results).toHaveLength(2);
  expect(JSON.parse((await run("ask nothing {}")).answer).error.code).toBe(-32601);
});

test("a hook that stops or throws ends the run with no further message", async () => {
  expect((await run("tool echo", { callTool: async () => "stop" })).order).toEqual(["toolUse"]);
  expect((await run("tool echo", { onAssistant: async () => "stop" })).order).toEqual([]);
  await expect(run("tool echo", { callTool: () => Promise.reject(new Error("no database")) })).rejects.toThrow(
    "no database",
  );
});

test.each([
  ["crash", /exited with code 3 before it answered\n.*\nout of cheese \[redacted\]$/],
  ['print {"jsonrpc":"2.0","id":1,', /not a JSON-RPC 2.0 message: \{/],
  ['print {"id":1,"result":{"text":"hi"}}', /not a JSON-RPC 2.0 message/],
  ["flood", /line over the limit/],
  ['print {"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no model"}}', /an error: no model/],
  ['print {"jsonrpc":"2.0","id":1,"result":{"text":4}}', /invalid result: text/],
  ['print {"jsonrpc":"2.0","id":1,"result":null}', /no text/],
  ['print {"jsonrpc":"2.0","id":7,"result":{}}', /answer to request 1/],
  ["ask tool.call {}", /invalid tool.call: name/],
])("%s fails the run with its cause", async (text, cause) => {
  expect((await run(text)).replies).toMatchObject([{ stopReason: "error", error: expect.stringMatching(cause) }]);
});

test.each([
  [{ command: "no-such-program" }, "there is no such program"],
  [{ cwd: "/no/such/folder" }, "the folder /no/such/folder does not exist"],
])("a program that cannot start says why: %j", async (change, cause) => {
  expect((await run("hi", {}, { ...agent, ...change })).replies[0]?.error).toContain(cause);
});

test("a line that is no message is passed over, and shown if the program fails", async () => {
  const shell = (script: string) => ({ ...agent, command: "sh", args: ["-c", `read a; echo Loading...; ${script}`] });
  const answer = `echo null; printf '\\033]0;title\\007'; echo '{"jsonrpc":"2.0","id":1,"result":{"text":"hi"}}'; read b`;
  expect((await run("", {}, shell(answer))).replies).toMatchObject([{ content: [{ text: "hi" }], stopReason: "stop" }]);
  expect((await run("", {}, shell("exit 3"))).replies[0]?.error).toMatch(/code 3[^]*\[stdout\] Loading/);
});

test("silence fails the run, but time in a hook is not silence", async () => {
  const call = '{"jsonrpc":"2.0","id":1,"method":"tool.call","params":{"name":"echo"}}';
  const shell = { ...agent, command: "sh", args: ["-c", `read a; echo '${call}'; read b; echo '${call}'; sleep 60`] };
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let calls = 0;
  const callTool = async () => {
    // Time passes within the first call, and after the second.
    if (calls++ === 0) vi.advanceTimersByTime(1200);
    else setImmediate(() => vi.advanceTimersByTime(1000));
    return { content: [], isError: false };
  };
  const seen = await run("", { silenceMs: 1000, callTool }, shell);
  expect(seen.order).toEqual(["toolUse", "toolUse", "error"]);
  expect(seen.replies[2]?.error).toContain("sent nothing for 1 s");
});

test("an abort kills the process group and calls no further hook", async () => {
  const abort = new AbortController();
  let pids: string[] = [];
  const onDelta = (_: string, text: string) => {
    pids = text.split(" ").filter(isRunning);
    abort.abort();
  };
  expect((await run("hang", { signal: abort.signal, onDelta })).order).toEqual([]);
  expect(pids).toHaveLength(2);
  await expect.poll(() => pids.filter(isRunning), { timeout: 10_000 }).toEqual([]);
});

test("the process group does not outlive a killed gateway", async () => {
  const script = `const { runRpcLoop } = await import(${JSON.stringify(import.meta.resolve("../src/index.ts"))});
    const hooks = { signal: new AbortController().signal, onDelta: (_, text) => console.log(text) };
    await runRpcLoop({ ...${JSON.stringify(recording("hang").request)}, ...hooks }, ${JSON.stringify(agent)});`;
  const gateway = spawn(process.execPath, ["--input-type=module", "-e", script]);
  const pids = String(await once(gateway.stdout, "data"))
    .trim()
    .split(" ");
  expect(pids.filter(isRunning)).toHaveLength(2);
  gateway.kill("SIGKILL");
  await expect.poll(() => pids.filter(isRunning), { timeout: 10_000 }).toEqual([]);
});

test("the shipped subprocess runs the loop, with its calls made by the gateway", async () => {
  const calls = [{ name: "echo" }, { name: "echo", args: '{"n": 4' }];
  await using model = await startModel(({ lastToolResult }) => (lastToolResult ? `got ${lastToolResult}` : { calls }));
  const sources = { providers: { local: { baseUrl: model.url, models: [] } }, env: {} };
  const seen = await run("hello", { sources }, { cwd: tmpdir() });
  expect(seen).toMatchObject({ order: ["toolUse", "call echo", "flawed call", "stop"], text: "got pong" });
  expect(seen.replies[1]).toMatchObject({ source: { provider: "local" }, usage: { inputTokens: 100 } });
  expect(model.requests[1]).toMatchObject({ system: "Be brief.", tools: ["echo"] });

  const failed = await run("hello", { model: "nowhere/x" }, { cwd: tmpdir() });
  expect(failed.replies).toMatchObject([{ error: expect.stringContaining("Unknown provider") }]);
});

test("the shipped subprocess is given one provider's credentials", () => {
  const providers = { openai: { models: [] }, other: { apiKey: "b", models: [] } };
  const env = { OPENAI_API_KEY: "a", ANTHROPIC_API_KEY: "c", MUSTER_SECRET: "d" };
  expect(sourcesFor("openai/x/y", { providers, env })).toEqual({
    providers: { openai: { models: [] } },
    env: { OPENAI_API_KEY: "a" },
  });
});
