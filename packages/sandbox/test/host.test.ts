import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs, { existsSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../../e2e/support/waiting.ts";
import { killTree } from "../src/host/kill-trees.ts";
import { hostSandbox } from "../src/index.ts";
import { commandSuite } from "./command-suite.ts";
import { fileSuite } from "./file-suite.ts";
import { fixture, hidingChildren, sleeper } from "./fixture.ts";

describe("files", () => {
  fileSuite(hostSandbox);
});
describe("commands", () => {
  commandSuite(hostSandbox);
});

const EXEC = new URL("../src/host/exec.ts", import.meta.url).href;

/** A process that runs one command, and then does `after` without waiting for it. */
function gatewayRunning(command: string, after = "") {
  const script = `
    const [, module, workspace, command] = process.argv;
    const { exec } = await import(module);
    const signal = new AbortController().signal;
    exec({ command, workdir: workspace, env: {}, timeoutMs: 60000, signal, onOutput() {} });
    ${after}`;
  const args = [EXEC, fixture(hostSandbox, { a: "" }).workspace, command];
  const gateway = spawn(process.execPath, ["--input-type=module", "-e", script, ...args]);
  onTestFinished(() => void gateway.kill("SIGKILL"));
  // The launcher shares its stderr, so this waits for both.
  return { gateway, complaints: text(gateway.stderr) };
}

const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe("the launcher", { timeout: 30_000 }, () => {
  test("kills the commands of a gateway that is killed, and ends", async () => {
    const sleep = sleeper();
    const { gateway, complaints } = gatewayRunning(hidingChildren(sleep.command));
    await expect.poll(sleep.count, { timeout: 15_000 }).toBe(6);
    gateway.kill("SIGKILL");
    expect(await complaints).toBe("");
    expect(sleep.count()).toBe(0);
  });

  test("leaves nothing running for a gateway that was killed before it was up", async () => {
    const sleep = sleeper();
    expect(await gatewayRunning(sleep.command, `process.kill(process.pid, "SIGKILL")`).complaints).toBe("");
    expect(sleep.count()).toBe(0);
  });

  test("does not keep an idle gateway alive", async () => {
    const { gateway, complaints } = gatewayRunning("true");
    expect(await once(gateway, "exit")).toEqual([0, null]);
    expect(await complaints).toBe("");
  });

  test("outlasts the signals that stop a gateway", async () => {
    const { run } = fixture(hostSandbox);
    const { stdout } = await run("kill -HUP $PPID; kill -INT $PPID; kill -TERM $PPID; sleep 0.1; echo $PPID");
    expect((await run("echo $PPID")).stdout).toBe(stdout);
  });

  test("if killed, takes its commands with it, and is replaced", async () => {
    const { run } = fixture(hostSandbox);
    const sleep = sleeper();
    const launcher = Number((await run("echo $PPID")).stdout);
    expect(launcher).not.toBe(process.pid);
    const ended = run(hidingChildren(sleep.command));
    await expect.poll(sleep.count, { timeout: 15_000 }).toBe(6);
    process.kill(launcher, "SIGKILL");
    await expect(ended).rejects.toThrow("Interrupted, outcome unknown: the command's launcher ended (SIGKILL).");
    expect(sleep.count()).toBe(0);
    expect(await run("echo again")).toMatchObject({ stdout: "again\n", exitCode: 0 });
  });

  test("if it stalls, is killed once a command's time has run out", async () => {
    const { run } = fixture(hostSandbox);
    const sleep = sleeper();
    const launcher = Number((await run("echo $PPID")).stdout);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const ended = run(sleep.command, { timeoutMs: 20_000 });
    await until(() => sleep.count() === 1);
    process.kill(launcher, "SIGSTOP");
    using _clock = setInterval(() => vi.advanceTimersByTime(5000), 20);
    await expect(ended).rejects.toThrow("outcome unknown");
    expect(sleep.count()).toBe(0);
  });

  test("says so if it cannot start, and starts for the next command", async () => {
    const script = `
      import { closeSync, openSync } from "node:fs";
      const { exec } = await import(process.argv[1]);
      const request = { command: "true", workdir: "/", env: {}, timeoutMs: 9000, signal: new AbortController().signal };
      const held = [];
      try { for (;;) held.push(openSync("/dev/null")); } catch {}
      const refusal = await exec(request).catch(String);
      held.forEach((fd) => closeSync(fd));
      console.log(refusal, (await exec(request)).exitCode);`;
    const node = [process.execPath, "--input-type=module", "-e", script, EXEC];
    const { stdout } = await promisify(execFile)("bash", ["--norc", "-c", 'ulimit -n 300; exec "$@"', "bash", ...node]);
    expect(stdout).toMatch(/Cannot start the command: too many open files 0\n$/);
  });

  test("kills many commands at once with one search", async () => {
    const read = vi.spyOn(fs, "readdirSync");
    syncBuiltinESMExports();
    onTestFinished(() => (read.mockRestore(), syncBuiltinESMExports()));
    await Promise.all(Array.from({ length: 50 }, (_, n) => killTree({ marker: `NO_SUCH_COMMAND=${n}` })));
    expect(read.mock.calls.filter(([path]) => path === "/proc")).toHaveLength(process.platform === "linux" ? 1 : 0);
  });

  test("keeps its channel from a command", async () => {
    const { stdout } = await fixture(hostSandbox).run('[ -S /dev/fd/3 ]; echo "$?|$NODE_CHANNEL_FD"');
    expect(stdout).toBe("1|\n");
  });

  test("holds a flood back while the gateway is busy, and loses none of it", async () => {
    const { run, at } = fixture(hostSandbox);
    let finishedMeanwhile;
    const onStart = () => {
      block(500);
      finishedMeanwhile = existsSync(at("finished"));
    };
    const { stdout } = await run("head -c 20000000 /dev/zero; touch finished", { onStart });
    expect([finishedMeanwhile, stdout.length]).toEqual([false, 20_000_000]);
  });

  test("is replaced after a flood, but not while a command runs", async () => {
    const { run, write } = fixture(hostSandbox);
    const waiting = run("until [ -e go ]; do sleep 0.02; done; echo $PPID");
    await run("head -c 40000000 /dev/zero", { onOutput() {} });
    const launcher = Number((await run("echo $PPID")).stdout);
    await write("go", "");
    expect(Number((await waiting).stdout)).toBe(launcher);
    expect(Number((await run("echo $PPID")).stdout)).not.toBe(launcher);
    await vi.waitFor(() => expect(() => process.kill(launcher, 0)).toThrow("ESRCH"), { timeout: 10_000 });
  });

  test("passes on the end of the output of a command that exits while the gateway is busy", async () => {
    const { run } = fixture(hostSandbox);
    // One of these sizes fills the channel and the launcher's allowance, and leaves its end in the pipe.
    const sizes = Array.from({ length: 12 }, (_, index) => 250_000 + index * 20_000);
    const results = await Promise.all(
      sizes.map((size, index) => run(`head -c ${size} /dev/zero`, { onStart: () => index === 0 && block(1000) })),
    );
    expect(results.map(({ stdout }) => stdout.length)).toEqual(sizes);
  });

  test("takes input only as fast as the command reads it", async () => {
    const { run, write } = fixture(hostSandbox);
    const stdin = new PassThrough();
    for (let count = 0; count < 100; count++) stdin.write(Buffer.alloc(100_000));
    stdin.end();
    const started = Promise.withResolvers<void>();
    const ended = run("until [ -e go ]; do sleep 0.02; done; wc -c", { stdin, onStart: started.resolve });
    await started.promise;
    await delay(300);
    expect(stdin.writableLength + stdin.readableLength).toBeGreaterThan(8_000_000);
    await write("go", "");
    expect(Number((await ended).stdout)).toBe(10_000_000);
  });
});

test("a command too long for the system is refused in plain words", async () => {
  await expect(fixture(hostSandbox).run(`: ${"x".repeat(5_000_000)}`)).rejects.toThrow("put it in a script file");
});
