import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { textOf } from "@muster/protocol";
import { afterAll, describe, expect, test } from "vitest";
import { hidingChildren, sleeper } from "../../packages/sandbox/test/fixture.ts";
import { bash as calls, send } from "../support/run-probes.ts";
import { invoke, obedient, order } from "../support/access.ts";
import { whileAway } from "../support/database.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import {
  type Config,
  configFor,
  finished,
  gate,
  type Gateway,
  startGateway,
  startModel,
  turn,
  until,
} from "../support/index.ts";

const [engine, model] = await Promise.all([startEngine(), startModel(obedient)]);
const TOKEN = "x7Kq92mZp4Lw81vRt5Yb";
const configWith = (limits: Config = {}) =>
  configFor(model, {
    limits,
    tools: { exec: { ask: "on-miss", env: { DEPLOY_TOKEN: TOKEN } } },
    agents: {
      defaults: { sandbox: { mode: "all", docker: { image: TEST_IMAGE } } },
      list: [
        { id: "main", sandbox: { mode: "non-main" } },
        { id: "team", sandbox: { scope: "agent" } },
        { id: "left", sandbox: { scope: "shared" } },
        { id: "right", sandbox: { scope: "shared" } },
        { id: "reader", sandbox: { scope: "shared", workspaceAccess: "ro", docker: { memory: "32m" } } },
        { id: "writer", sandbox: { scope: "shared", workspaceAccess: "rw" } },
        { id: "broken", sandbox: { docker: { network: "no-such-network" } } },
      ],
    },
  });
const env = engine ? { DOCKER_HOST: engine.host } : {};
const gateway = await startGateway({ config: configWith(), env });
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  await engine?.stop();
});

const open = async (agentId: string, incognito = false, at = gateway) =>
  (await at.client.api.sessions.create.mutate({ agentId, incognito })).sessionKey;
async function use(sessionKey: string, tool: string, parameters: object, through = gateway) {
  const { result, error } = await invoke(through, { tool, parameters, sessionKey });
  return result ? textOf(result.content).trim() : `${error?.type}: ${error?.message}`;
}
const bash = (sessionKey: string, command: string, through = gateway) => use(sessionKey, "bash", { command }, through);
const scratchOf = ({ home }: Gateway) => readdir(join(home, "sandboxes"));
const containerOf = (id: string) => engine!.docker.listContainers({ all: true, filters: { id: [id] } });

describe.skipIf(!engine)("a secret in the sandbox", () => {
  test("is masked in output, files, searches and logs, and is kept by an edit", async () => {
    await using own = await startGateway({ config: configWith(), env });
    const sessionKey = await open("team", false, own);
    const call = (tool: string, parameters: object) => use(sessionKey, tool, parameters, own);
    const mask = await call("bash", { command: 'echo "key=$DEPLOY_TOKEN" > app.env; echo "$DEPLOY_TOKEN" >&2' });
    expect(mask).toMatch(/^\[secret:\w{8}\]$/);
    expect(await call("read", { path: "app.env" })).toBe(`key=${mask}`);
    expect(await call("grep", { pattern: "key" })).toBe(`app.env:1:key=${mask}`);
    const sessionId = (await call("bash", { command: "cat app.env", background: true })).split(" ").at(-1);
    await until(async () => (await call("process", { action: "log", sessionId })).includes(`key=${mask}`));
    await call("edit", { path: "app.env", edits: [{ oldText: `key=${mask}`, newText: `token=${mask}` }] });
    expect(await call("bash", { command: 'test "$(cat app.env)" = "token=$DEPLOY_TOKEN" && echo kept' })).toBe("kept");
    await turn(own.client, sessionKey, order("bash", { command: "env" }));
    expect(model.requests.at(-1)!.lastToolResult).toContain(`DEPLOY_TOKEN=${mask}`);
  });
});

describe.skipIf(!engine)("the sandbox", () => {
  test("mode and scope decide who shares a container, and an incognito session never does", async () => {
    const keys = await Promise.all(["main", "main", "team", "team", "left", "right", "reader"].map((id) => open(id)));
    const names = await Promise.all(
      [...keys, await open("left", true), "agent:main:main"].map((key) => bash(key, "hostname")),
    );
    expect(names.map((name) => names.indexOf(name))).toEqual([0, 1, 2, 2, 4, 4, 6, 7, 8]);
    expect(names.pop()).toBe(hostname());
    for (const name of names) expect(name).toMatch(/^[0-9a-f]{12}$/);
  });

  test("a session with the key of a deleted one has none of its files", async () => {
    const sessionKey = await open("main");
    expect(await bash(sessionKey, "touch private.txt; ls")).toContain("private.txt");
    await gateway.client.api.sessions.delete.mutate({ sessionKey });
    await turn(gateway.client, sessionKey, "Hello");
    expect(await bash(sessionKey, "touch new.txt; echo *.txt")).toBe("new.txt");
  });

  test("a model's command runs with no approval, reads its skills and sees nothing else of the host", async () => {
    await mkdir(join(gateway.workspace("team"), "skills/greet"), { recursive: true });
    await writeFile(join(gateway.workspace("team"), "skills/greet/SKILL.md"), "Say hello.");
    const command = `pwd; ls; cat skills/greet/SKILL.md; test -e ${gateway.home}; echo " $?"; env | grep -c MUSTER; true`;
    const task = await turn(gateway.client, "agent:team:chat", order("bash", { command }));
    expect(task.result?.trim()).toBe("/workspace\nskills\nSay hello. 1\n0");
    expect(await use("agent:team:chat", "read", { path: "AGENTS.md" })).toContain("no such file");
  });

  test("access, memory and network limits hold inside", async () => {
    const [reader, writer] = ["agent:reader:main", "agent:writer:main"];
    expect(await bash(reader, "touch a")).toContain("Read-only file system");
    expect(await use(reader, "write", { path: "a", content: "" })).toMatch(/^forbidden: .*read-only/);
    expect(await bash(reader, "dd if=/dev/zero of=/dev/null bs=100M count=1")).toContain("Exit code 137");
    expect(await bash(reader, "ip -o link show up | cut -d: -f2")).toBe("lo");
    await use(writer, "write", { path: "new/a", content: "one\n" });
    await bash(writer, "echo two >> new/a");
    await use(writer, "edit", { path: "/workspace/new/a", edits: [{ oldText: "two", newText: "three" }] });
    expect(await readFile(join(gateway.workspace("writer"), "new/a"), "utf8")).toBe("one\nthree\n");
  });

  test("no process survives a command that times out", async () => {
    const sleep = sleeper();
    const command = `echo begun; ${hidingChildren(sleep.command)}`;
    expect(await use("agent:left:main", "bash", { command, timeoutSeconds: 5 })).toMatch(/^begun\n\[Timed out/);
    expect(sleep.count()).toBe(0);
  });

  test("a fleet reaches one container, which goes when its gateway crashes, fails to set up or is idle", async () => {
    await using peer = await startGateway({ config: configWith(), env, databaseUrl: gateway.databaseUrl });
    const [mine, theirs] = [await open("main"), await open("main")];
    const [kept, doomed] = [await bash(mine, "hostname"), await bash(theirs, "hostname | tee name", peer)];
    expect(await use(theirs, "read", { path: "name" })).toBe(doomed);
    const body = { tool: "bash", parameters: { command: "echo live" }, sessionKey: theirs };
    const stream = await gateway.fetch("/v1/tools/invoke", { body, headers: { accept: "text/event-stream" } });
    expect(await stream.text()).toMatch(/"type":"output".*live/);
    expect(await scratchOf(peer)).toHaveLength(1);

    const sleep = sleeper();
    await use(theirs, "bash", { command: sleep.command, background: true });
    await expect.poll(sleep.count).toBe(1);
    await peer.kill();
    // It takes a lease, and then the next sweep: over 20 s at worst.
    await expect.poll(() => containerOf(doomed), { timeout: 60_000 }).toEqual([]);
    expect(sleep.count()).toBe(0);
    await peer.writeConfig(configWith({ sandboxIdleSeconds: 1 }));
    await peer.restart();
    await expect.poll(() => scratchOf(peer)).toEqual([]);

    expect(await bash("agent:broken:main", "true", peer)).toMatch(/^unavailable: .*no-such-network/);
    const idle = await bash(theirs, "hostname; ls", peer);
    expect(idle).toMatch(/^[0-9a-f]{12}$/);
    await expect.poll(async () => [...(await containerOf(idle)), ...(await scratchOf(peer))]).toEqual([]);
    expect(await bash(mine, "hostname")).toBe(kept);
  });

  test("a call on another gateway gets its answer, though that was sent while the database was away", async () => {
    await bash("agent:writer:main", "true");
    await using peer = await startGateway({ config: configWith(), env, databaseUrl: gateway.databaseUrl });
    const file = (name: string) => join(gateway.workspace("writer"), name);
    const answer = bash("agent:writer:main", "echo >>began; until [ -e go ]; do sleep 0.1; done; wc -l <began", peer);
    await until(() => existsSync(file("began")));
    await whileAway(gateway.databaseUrl!, async () => {
      await writeFile(file("go"), "");
      await pause(1000);
    });
    expect(await answer).toBe("1");
    await until(async () => (await gateway.fetch("/readyz")).ok);
  });

  test("a run keeps its scratch files until it ends, and is told if it goes on where they are not", async () => {
    const over = gate();
    const waits = new Set<string>();
    await using scripted = await startModel(async ({ lastUser, messages }) => {
      if (lastUser.includes("child")) return (await over.wait(), "done");
      const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
      if (results.length === 0) return calls("echo kept > note");
      if (lastUser === "parks" && results.length === 1)
        return { calls: [{ name: "sessions_spawn", args: { message: "child" } }] };
      if (lastUser === "parks" && results.length === 2)
        return { calls: [{ name: "subagents", args: { action: "wait" } }] };
      waits.add(lastUser);
      await (lastUser === "moves" ? moved : over).wait();
      const last = results.at(-1)!;
      if (/^kept|No such file/.test(last)) return results.slice(-2).join("|");
      return calls("cat note");
    });
    const moved = gate();
    const config = { ...configWith({ sandboxIdleSeconds: 1 }), models: configFor(scripted).models };
    await using own = await startGateway({ config, env });
    const begin = async (message: string) => send(own.client, await open("main", false, own), message);
    const [stays, parks, moves] = [await begin("stays"), await begin("parks"), await begin("moves")];
    await until(async () => (await own.client.api.tasks.get.query({ id: parks })).waitingOn === "task", 30_000);
    await until(() => waits.size === 2, 30_000);
    const stop = async () => {
      process.kill(own.pid, "SIGTERM");
      await pause(400);
      await own.kill("SIGTERM");
    };

    await stop();
    expect(await scratchOf(own)).toHaveLength(3);
    await own.restart();
    await own.kill();
    await own.restart();
    over.open();
    for (const id of [stays, parks]) expect((await finished(own.client, id)).result).toMatch(/\|kept\s*$/);
    await expect.poll(() => scratchOf(own)).toHaveLength(1);

    await stop();
    moved.open();
    await using other = await startGateway({ config, env, databaseUrl: own.databaseUrl });
    expect((await finished(other.client, moves)).result).toMatch(/^Not run: .* are not there.*\|.*No such file/);
    await own.restart();
    await expect.poll(() => Promise.all([own, other].map(scratchOf))).toEqual([[], []]);
  });

  test("a gateway that stops leaves nothing, and one with no engine runs nothing", async () => {
    const name = await bash("agent:writer:main", "hostname");
    await gateway.kill("SIGTERM");
    expect([...(await containerOf(name)), ...(await scratchOf(gateway))]).toEqual([]);
    await using alone = await startGateway({ config: configWith() });
    expect(await bash("agent:writer:main", "touch ran", alone)).toMatch(
      /^unavailable: .*Start Docker, or set DOCKER_HOST/,
    );
    expect(existsSync(join(alone.workspace("writer"), "ran"))).toBe(false);
  });
});
