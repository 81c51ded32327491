import { afterAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { configFor, type Reply, startGateway, startModel, until } from "../support/index.ts";

const replies: (Reply | string)[] = [];
const model = await startModel(() => replies.shift() ?? "ok");
const gateway = await startGateway({
  config: configFor(model, {
    agents: { list: [{ id: "main" }, { id: "careful", tools: { exec: { ask: "always" } } }] },
    models: { providers: { local: { models: [{ id: "small" }, { id: "large" }] } } },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { api } = gateway.client;
const { muster, json, start, onTerminal } = cliFor(gateway);

test("the reply goes to stdout and progress to stderr, and the task is of kind cli", async () => {
  replies.push({ text: "Looking.", calls: [{ name: "bash", args: { command: "true" } }] }, "All well.");
  expect(await start(["agent", "--message", "-"], {}, "from stdin").ended).toEqual({
    code: 0,
    stdout: "Looking.\nAll well.\n",
    stderr: '[bash] {"command":"true"}\n',
  });
  expect((await json("tasks", "list", "--kind", "cli")).items).toMatchObject([
    { sessionKey: "agent:main:main", title: "from stdin" },
  ]);
  expect((await muster("sessions", "history", "agent:main:main")).stdout).toMatch(
    / user\n {2}from stdin\n.* {2}All well\.\n$/s,
  );
});

test("--model holds for that session, from its first run until it is set back", async () => {
  const modelOf = async (...args: string[]) => (await json("agent", "-m", "hi", ...args)).model;
  expect(await modelOf("--session", "big", "--model", "local/large")).toBe("local/large");
  expect(await Promise.all([modelOf("--session", "big"), modelOf()])).toEqual(["local/large", "local/small"]);
  expect(await modelOf("--session", "big", "--model", "default")).toBe("local/small");
  expect(await muster("agent", "-m", "hi", "--session", "never", "--model", "nowhere/x")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nowhere"),
  });
  expect((await api.sessions.list.query({ search: "never" })).items).toEqual([]);
});

test("a failed run fails the command, and so does waiting for its task", async () => {
  replies.push({ status: 400, text: "no such luck" });
  const { code, stderr } = await muster("agent", "-m", "hi", "--session", "failing");
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/ended as failed.*no such luck/) });
  expect((await muster("tasks", "wait", /Task (\S+)/.exec(stderr)![1]!)).code).toBe(1);
});

test("--no-wait prints an id that `tasks wait` turns into the result", async () => {
  replies.push("Later.");
  const { stdout } = await muster("agent", "-m", "hi", "--no-wait");
  expect(await muster("tasks", "wait", stdout.trim())).toEqual({ code: 0, stdout: "Later.\n", stderr: "" });
});

test("a wait for approval says how to decide it", async () => {
  replies.push({ calls: [{ name: "bash", args: { command: "echo \x1b[2Khidden" } }] }, "Done.");
  using agent = start(["agent", "-m", "hi", "--agent", "careful"]);
  const [, command] = await until(() => /muster (approvals allow \S+) /.exec(agent.seen.stderr));
  expect((await muster("approvals")).stdout).toContain(String.raw`"echo \u001b[2Khidden"`);
  expect((await muster(...command!.split(" "))).stdout).toContain("allowed");
  expect(await agent.ended).toMatchObject({ code: 0, stdout: "Done.\n" });

  using call = start(["tools", "invoke", "bash", "command=true", "--agent", "careful"]);
  const [, denial] = await until(() => /muster (approvals deny \S+)\n/.exec(call.seen.stderr));
  await muster(...denial!.split(" "), "--reason", "not today");
  expect(await call.ended).toMatchObject({ code: 125, stderr: expect.stringContaining("not today") });
});

test("Ctrl-C says that the task goes on, and the command that it names cancels it", async () => {
  replies.push({ text: "Thinking", hang: true });
  using agent = start(["agent", "-m", "hi", "--session", "long"]);
  await until(() => agent.seen.stdout === "Thinking");
  agent.child.kill("SIGINT");
  const { code, stderr } = await agent.ended;
  expect({ code, stderr }).toEqual({ code: 130, stderr: expect.stringContaining("The task goes on.") });
  const id = /muster tasks cancel (\S+)/.exec(stderr)![1]!;
  expect((await muster("tasks", "wait", id, "--timeout", "1")).code).toBe(124);
  expect((await json("tasks", "cancel", id)).status).toBe("cancelled");
});

test("a model cannot drive the terminal", async () => {
  const text = "\x1b[31mred\x1b[0m \x1b]0;a title\x07\x1b[2J\x9b\bplain\rover";
  replies.push({ text, chunkDelayMs: 30 }, text, text);
  const args = ["agent", "-m", "hi", "--session", "wild"];
  expect((await muster(...args)).stdout).toBe("red plain\rover\n");
  const exact = await muster(...args, "--json");
  expect(exact.stdout.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  expect(JSON.parse(exact.stdout).result).toBe(text);

  const shown = await onTerminal(...args).ended;
  expect(shown.stdout).toBe("\x1b[31mred\x1b[0m plain\r\nover\r\n\x1b[0m");
});

test("a reply and the log both go on across a restart, with nothing repeated", async () => {
  using logs = start(["logs", "--agent", "main", "--follow", "-n", "1", "--json"]);
  await until(() => logs.seen.stdout);
  replies.push(
    { text: "One two", hang: true },
    { text: "One two three.", calls: [{ name: "glob", args: { pattern: "*" } }] },
    "Four.",
  );
  using agent = start(["agent", "-m", "count", "--session", "restarted"]);
  await until(() => agent.seen.stdout === "One two" && logs.seen.stdout.includes("count"));
  await gateway.kill();
  await gateway.restart();
  expect(await agent.ended).toMatchObject({
    code: 0,
    stdout: "One two three.\nFour.\n",
    stderr: expect.stringContaining("Reconnected."),
  });
  await muster("agent", "-m", "elsewhere", "--agent", "careful");
  await muster("agent", "-m", "last", "--session", "restarted");
  const events = () =>
    logs.seen.stdout
      .split("\n")
      .slice(1, -1)
      .map((line) => JSON.parse(line).event);
  const run = ["task.queued", "task.started", "task.succeeded"];
  await expect.poll(events).toEqual([...run.toSpliced(2, 0, "tool.call"), ...run]);
});
