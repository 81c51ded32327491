import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { sleeper } from "../../packages/sandbox/test/fixture.ts";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { configFor, finished, type Gateway, startGateway, startModel, until } from "../support/index.ts";

const [engine, model] = await Promise.all([startEngine(), startModel(obedient)]);
const config = configFor(model, {
  tools: { exec: { ask: "on-miss" } },
  agents: {
    list: [{ id: "main" }, { id: "boxed", sandbox: { mode: "all", scope: "agent", docker: { image: TEST_IMAGE } } }],
  },
  limits: { backgroundProcesses: 2, processLogBytes: 2000, toolOutputModelBytes: 1000 },
});
const env = engine ? { DOCKER_HOST: engine.host } : {};
const first = await startGateway({ config, env });
const second = await startGateway({ config, env, databaseUrl: first.databaseUrl });
afterAll(async () => {
  await Promise.all([first.stop(), second.stop(), model.stop()]);
  await engine?.stop();
});

async function session(agentId: string, gateway = first) {
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId });
  async function use(tool: string, parameters: object, through: Gateway) {
    const { result, error } = await invoke(through, { tool, parameters, sessionKey });
    return { ...(result?.details as Record<string, any>), error: error?.message } as Record<string, any>;
  }
  const process = (action: string, sessionId?: string, rest = {}, through = gateway) =>
    use("process", { action, sessionId, ...rest }, through);
  return {
    sessionKey,
    process,
    start: (command: string, rest = {}) => use("bash", { command, background: true, ...rest }, gateway),
    ended: (id: string) =>
      until(async () =>
        (await process("list")).processes.find((p: any) => p.sessionId === id && p.status !== "running"),
      ),
  };
}

for (const agentId of ["main", "boxed"]) {
  describe.skipIf(agentId === "boxed" && !engine)(`the processes of ${agentId}`, () => {
    test("are written to and polled from any gateway, and seen by their session alone", async () => {
      const [own, other] = [await session(agentId), await session(agentId)];
      const { sessionId } = await own.start('while read -r line; do echo "got $line"; done; echo end >&2; exit 3');
      await own.process("write", sessionId, { data: "one\n" }, second);
      await expect.poll(async () => (await own.process("poll", sessionId, {}, second)).output).toBe("got one\n");
      expect(await own.process("poll", sessionId)).toMatchObject({ status: "running", output: "" });

      expect((await other.process("list")).processes).toEqual([]);
      for (const action of ["poll", "log", "write", "kill"]) {
        expect((await other.process(action, sessionId, { data: "x" })).error).toBe(
          `This session has no process "${sessionId}".`,
        );
      }
      await own.process("write", sessionId, { eof: true });
      expect(await own.ended(sessionId)).toMatchObject({ status: "exited", exitCode: 3 });
      expect((await own.process("poll", sessionId)).output).toBe("end\n");
      expect((await own.process("log", sessionId, {}, second)).output).toBe("got one\nend\n");
      expect((await own.process("write", sessionId, { data: "x" })).error).toContain("exited with code 3");
    });

    test("are limited in number, and die whole when killed or out of time", async () => {
      const [own, sleep] = [await session(agentId), sleeper()];
      expect((await own.start("true", { workdir: "none" })).error).toContain("no such file");
      const starts = await Promise.all([1, 2, 3].map(() => own.start(`${sleep.command} & ${sleep.command}; true`)));
      expect(starts.flatMap(({ error }) => error ?? [])).toEqual([
        expect.stringContaining("limits.backgroundProcesses"),
      ]);
      await expect.poll(sleep.count).toBe(4);
      for (const { sessionId } of starts.filter(({ error }) => !error)) {
        expect((await own.process("kill", sessionId, {}, second)).status).toBe("killed");
      }
      expect(sleep.count()).toBe(0);
      const { sessionId } = await own.start(sleep.command, { timeoutSeconds: 0.2 });
      expect((await own.ended(sessionId)).status).toBe("timed_out");
    });

    test("keep the end of a long log, which is read in pages", async () => {
      const own = await session(agentId);
      const { sessionId } = await own.start("seq 100000");
      await own.ended(sessionId);
      let [text, offset] = ["", 0];
      for (let page; (page = await own.process("log", sessionId, { offset })).output; offset = page.nextOffset)
        text += page.output;
      expect(text).toMatch(/^9966\d\n(\d{5}\n)+100000\n$/);
      expect(text.length).toBeLessThanOrEqual(2000);
    });
  });
}

test("input to a host process needs an approval of its own, and the grant for the host", async () => {
  const own = await session("main");
  const { sessionKey } = own;
  const { sessionId } = await own.start("head -n 1");
  const write = { action: "write", sessionId, data: "rm x\n" };
  const { key } = await issue(first);
  expect((await invoke(first, { tool: "process", parameters: write, sessionKey }, { key })).error?.rule).toBe(
    "key.hostExec",
  );

  const { api } = first.client;
  const { taskId } = await api.sessions.send.mutate({ sessionKey, message: order("process", write) });
  const approval = await until(async () => (await api.approvals.list.query({ sessionKey })).items[0]);
  expect(approval.subject).toEqual({
    command: `Input to background process ${sessionId}:\nrm x\n`,
    env: {},
    workdir: `process:${sessionId}`,
  });
  expect((await own.process("log", sessionId)).output).toBe("");
  await api.approvals.decide.mutate({ id: approval.id, decision: "allow-once" });
  await finished(first.client, taskId);
  await own.ended(sessionId);
  expect((await own.process("log", sessionId)).output).toBe("rm x\n");
});

test("once a session is sandboxed, it does not see its processes on the host", async () => {
  const own = await session("main");
  const { sessionId } = await own.start("cat");
  await first.writeConfig({ ...config, agents: { list: [{ id: "main", sandbox: { mode: "all" } }] } });
  onTestFinished(() => first.writeConfig(config));
  await expect.poll(async () => (await own.process("list")).processes).toEqual([]);
  expect((await own.process("write", sessionId, { data: "x" })).error).toContain("has no process");
  expect((await own.process("poll", sessionId, {}, second)).status).toBe("running");
});

test.each([
  ["SIGTERM", "killed"],
  ["SIGKILL", "lost"],
] as const)("after %s of its gateway a process is gone, and reads as %s", async (signal, status) => {
  const [own, sleep] = [await session("main", second), sleeper()];
  const { sessionId } = await own.start(sleep.command);
  await expect.poll(sleep.count).toBe(1);
  await second.kill(signal);
  await expect.poll(sleep.count).toBe(0);
  await second.restart();
  await expect.poll(async () => (await own.process("poll", sessionId, {}, first)).status).toBe(status);
});
