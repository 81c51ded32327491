import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs, { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../../e2e/support/waiting.ts";
import { seatbeltProfile } from "../src/confined/seatbelt.ts";
import { type ConfinedOptions, confinedSandbox, ConfinedSessions, hostSandbox, whyNotConfined } from "../src/index.ts";
import { commandSuite } from "./command-suite.ts";
import { fileSuite } from "./file-suite.ts";
import { type Driver, fixture, hidingChildren, sleeper } from "./fixture.ts";

vi.setConfig({ testTimeout: 60_000 });
const isRoot = process.getuid?.() === 0;
const root = fs.mkdtempSync(join(tmpdir(), "muster-confined-"));
const sessions = new ConfinedSessions({ root, idleMs: () => 600_000 });
afterAll(() => {
  sessions.close();
  fs.rmSync(root, { recursive: true });
});

const limits = { processes: 1024, memoryBytes: 4 * 2 ** 30 };
const driver =
  (own: Partial<ConfinedOptions> = {}): Driver =>
  (place) =>
    confinedSandbox(sessions, { ...place, share: "one", label: "one", limits, ...own });
const confined = driver();
const GIT = "git -c user.name=a -c user.email=a@example.com -c init.defaultBranch=main";

function put(path: string, text: string, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
}

async function serve(answer: string, path?: string) {
  const server = createServer((request, response) => response.end(`${answer} ${request.url}`));
  onTestFinished(() => void server.close());
  await once(path ? server.listen(path) : server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

describe("files", () => fileSuite(confined));
describe("commands", () => commandSuite(confined));

test("this system can confine", async () => expect(await whyNotConfined()).toBeNull());

describe("a command", () => {
  test("has its workspace at the host's path, and nothing beside it", async () => {
    const { run, at, workspace } = fixture(confined, { a: "mine" });
    symlinkSync(at("../ws-outside"), at("link"));
    expect((await run("pwd; cat a; echo made > b; ls ..")).stdout).toBe(`${workspace}\nminews\n`);
    expect(readFileSync(at("b"), "utf8")).toBe("made\n");
    expect(await run(`cat link/secret.txt || cat ${import.meta.filename} || ls ${root}/*`)).toMatchObject({
      stdout: "",
    });
    expect((await run("touch /usr/x /etc/x /x")).stderr.match(/Read-only/g)).toHaveLength(3);
  });

  test("has no capabilities, no descriptor of the host's, and sees only its own processes", async () => {
    const { run } = fixture(confined);
    expect((await run("grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs)' /proc/self/status")).stdout).toMatch(
      /^(Cap\w+:\s0+\n){3}NoNewPrivs:\s1\n$/,
    );
    expect((await run("ls /proc/$$/fd; echo /proc/[0-9]*")).stdout).toBe("0\n1\n2\n/proc/1 /proc/2\n");
    expect((await run("head -c1 /etc/shadow")).stdout).toBe("");
  });

  test("of root cannot leave a set-id file, or change a device", async () => {
    const { run, at } = fixture(confined, { a: "" });
    await run("chmod u+s a; chmod +x a");
    expect(fs.statSync(at("a")).mode & 0o4100).toBe(isRoot ? 0o100 : 0o4100);
    // It is the mode that the device already has.
    expect((await run("chmod 666 /dev/null")).exitCode).toBe(1);
  });

  test("runs as the workspace's owner, and can change what the file tools made", async () => {
    const { workspace, at } = fixture(confined, { a: "" });
    if (isRoot) fs.chownSync(workspace, 4321, 4321);
    const { run, write } = fixture(() => driver({ share: randomUUID() })({ workspace }));
    await write("sub/b", "one\n");
    const { stdout } = await run("echo two >> sub/b; touch sub/c ~/d /tmp/e && id -u; grep CapEff /proc/self/status");
    expect(stdout).toMatch(new RegExp(`^${fs.statSync(workspace).uid}\nCapEff:\\s0+\n$`));
    expect(readFileSync(at("sub/b"), "utf8")).toBe("one\ntwo\n");
  });

  test("gets its variables only once it is confined", async () => {
    const { run, at } = fixture(confined, { a: "" });
    await run("true", { env: { LD_DEBUG: "libs", LD_DEBUG_OUTPUT: at("../ws-outside/trace") } });
    expect(readdirSync(at("../ws-outside"))).toEqual(["secret.txt"]);
  });

  test("can use programs in the user's home, and sees no more of it", async () => {
    const home = fixture(confined).at("../home");
    const script = (body: string) => `#!/bin/sh\n${body}\n`;
    put(`${home}/.nvm/v1/bin/one`, script('cat "$HOME/.nvm/v1/lib/node_modules/data"'), 0o755);
    put(`${home}/.nvm/v1/lib/node_modules/data`, "one\n");
    put(`${home}/.cargo/bin/two`, script("echo two"), 0o755);
    put(`${home}/venvs/three/bin/three`, script("echo three"), 0o755);
    put(`${home}/venvs/three/pyvenv.cfg`, "");
    mkdirSync(`${home}/.local/bin`, { recursive: true });
    symlinkSync(`${home}/venvs/three/bin/three`, `${home}/.local/bin/three`);
    const secrets = [".ssh/id", ".cargo/credentials.toml", ".local/share/keyring", ".nvm/v1/etc/npmrc", "notes"];
    for (const name of secrets) put(join(home, name), "secret\n");
    vi.stubEnv("HOME", home);
    vi.stubEnv("PATH", `${home}/.nvm/v1/bin:${home}/.cargo/bin:${home}/.local/bin:${home}:/usr/bin:/bin`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { run } = fixture(driver({ share: randomUUID() }));
    expect((await run(`one; two; three; cd ~; cat ${secrets.join(" ")}`)).stdout).toBe("one\ntwo\nthree\n");
    expect((await run("cat ~/.ssh/id", { env: { PATH: `${home}/.ssh:/usr/bin:/bin` } })).stdout).toBe("");
    expect((await run("touch ~/.cargo/cache && ! touch ~/.cargo/bin/x && ! mv ~/.cargo ~/moved")).exitCode).toBe(0);
  });

  test("has all of a workspace that lies among the programs, and none of the home around it", async () => {
    const prefix = fixture(confined).at("../conda");
    for (const name of ["conda-meta/a", "bin/a", "home/key", "home/ws/pip.conf"]) put(join(prefix, name), name);
    const own = { searchPath: `${prefix}/bin`, unseen: [`${prefix}/home`], share: randomUUID() };
    const inner = fixture(() => driver(own)({ workspace: `${prefix}/home/ws` }));
    expect((await inner.run("cat ../key ../../bin/a pip.conf")).stdout).toBe("bin/ahome/ws/pip.conf");
  });

  // Only root can make a folder there.
  const local = isRoot ? "/usr/local" : tmpdir();
  test(`has its own private files in a workspace under ${local}`, async () => {
    const workspace = fs.mkdtempSync(join(local, "muster-test-"));
    onTestFinished(() => fs.rmSync(workspace, { recursive: true }));
    put(join(workspace, ".env"), "mine", 0o600);
    const { run } = fixture(() => driver({ searchPath: randomUUID() })({ workspace }));
    expect(await run("cat .env && touch made")).toMatchObject({ exitCode: 0, stdout: "mine" });
  });

  test("is not shown another workspace by way of PATH", async () => {
    const other = fixture(confined, { "bin/tool": "theirs" });
    const { run } = fixture(driver({ searchPath: other.at("bin"), unseen: [other.workspace] }));
    expect((await run(`cat ${other.at("bin/tool")}`)).stdout).toBe("");
  });

  test("does not see protected folders inside its workspace, wherever it moves things", async () => {
    const { run } = fixture(confined, { "team/b.guests/x": "secret" }, ["team/b.guests"]);
    await run("mv team moved");
    expect((await run("cat */b.guests/x")).stdout).toBe("");
  });

  test("is killed for too many processes or too much memory, and Node starts within the limits", async () => {
    const { run } = fixture(driver({ limits: { processes: 40, memoryBytes: 2 ** 28 }, readable: [process.execPath] }));
    expect((await run([process.execPath, "-p", "6 * 7"])).stdout).toBe("42\n");
    const many = await run("sh -c 'for i in $(seq 60); do sleep 20 & done; wait'");
    expect(many.stderr).toMatch(/limits.confinedProcesses|fork/);
    const together = await run("for i in 1 2 3; do dd if=/dev/zero bs=100M count=1 | sleep 20 & done; wait");
    expect(together).toMatchObject({ exitCode: 137, stderr: expect.stringContaining("limits.confinedMemoryBytes") });
  });

  test("does not outlive a gateway that is killed", async () => {
    const sleep = sleeper();
    const script = `
      const [, module, workspace, command] = process.argv;
      const { confinedSandbox, ConfinedSessions } = await import(module);
      const sessions = new ConfinedSessions({ root: workspace + "-sessions", idleMs: () => 0 });
      await confinedSandbox(sessions, { workspace, share: "", label: "", limits: ${JSON.stringify(limits)} })
        .exec({ command, workdir: ".", env: {}, timeoutMs: 60000, signal: new AbortController().signal, onOutput() {} });`;
    const args = [new URL("../src/index.ts", import.meta.url).href, fixture(confined).workspace];
    const gateway = spawn(process.execPath, [
      "--input-type=module",
      "-e",
      script,
      ...args,
      hidingChildren(sleep.command),
    ]);
    onTestFinished(() => void gateway.kill("SIGKILL"));
    await until(() => sleep.count() === 6);
    gateway.kill("SIGKILL");
    await expect.poll(sleep.count, { timeout: 20_000 }).toBe(0);
  });
});

describe("a session", () => {
  test("keeps its own home and /tmp, over a restart too, until a sweep", async () => {
    const folder = fixture(confined).at("../sessions");
    const start = () => new ConfinedSessions({ root: folder, idleMs: () => 0 });
    const runAs = (pool: ConfinedSessions, share: string, command: string) =>
      fixture((place) => confinedSandbox(pool, { ...place, share, label: share, limits })).run(command);
    await runAs(start(), "a", "echo home > ~/x; echo tmp > /tmp/x; mkdir ~/d; touch ~/d/f; chmod 0 ~/d");
    const next = start();
    expect((await runAs(next, "b", "cat ~/x /tmp/x")).stdout).toBe("");
    await next.sweep(async (stored) => stored.filter(({ label }) => label === "a"));
    expect(readdirSync(folder)).toHaveLength(1);
    expect((await runAs(next, "a", "cat ~/x /tmp/x")).stdout).toBe("home\ntmp\n");
    await next.sweep(async () => []);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("reaches its own server and the proxy, and neither the host's sockets nor another session's", async () => {
    const socket = fixture(confined).at("../ws-outside/proxy.sock");
    const other = fixture(confined).at("../ws-outside/other.sock");
    const [port] = await Promise.all([serve("host"), serve("proxy", socket), serve("host", other)]);
    const { run } = fixture(driver({ share: randomUUID(), egress: { socket }, readable: [process.execPath] }));
    const stop = new AbortController();
    const server = run([process.execPath, "-e", "http.createServer((_, r) => r.end('own')).listen(8000)"], {
      signal: stop.signal,
    });
    const get = async (args: string) => (await run(`curl -s ${args}`)).stdout;
    await until(async () => (await get("127.0.0.1:8000")) === "own");
    expect(await get("-x 127.0.0.1:3128 127.0.0.1:8000")).toBe("own");
    expect(await get("-x 127.0.0.1:3128 http://name.test/a")).toBe("proxy http://name.test/a");
    expect(await get(`127.0.0.1:${port}`)).toBe("");
    expect(await get(`--unix-socket ${other} http://name.test/`)).toBe("");
    expect((await fixture(confined).run("curl -s 127.0.0.1:8000")).exitCode).toBe(7);
    stop.abort();
    await expect(server).rejects.toThrow("aborted");
  });
});

describe("guarded files", () => {
  test("that exist cannot be changed, moved or removed, and a commit works", async () => {
    const names = [".envrc", ".vscode/tasks.json", ".cargo/config.toml", "app/.npmrc", "scripts/hooks/pre-push"];
    const { run, at, workspace } = fixture(confined, Object.fromEntries(names.map((name) => [name, "kept"])));
    const setUp = `${GIT} init -q; git config core.hooksPath scripts/hooks; ${GIT} init -q lib; echo lib > .gitignore`;
    execFileSync("sh", ["-c", setUp], { cwd: workspace });
    const all = [...names, ".git/config", "lib/.git/config"];
    const before = all.map((name) => readFileSync(at(name), "utf8"));
    await run(`for f in ${all.join(" ")}; do echo x >> $f; mv $f $f.old; rm -f $f; ln $f hard && echo x >> hard; done
      mv .git .vscode /tmp; touch .git/hooks/pre-commit lib/.git/hooks/pre-commit`);
    expect(all.map((name) => readFileSync(at(name), "utf8"))).toEqual(before);
    expect([".git", "lib/.git"].filter((git) => existsSync(at(`${git}/hooks/pre-commit`)))).toEqual([]);
    expect(await run(`git add . && ${GIT} commit -qm one`)).toMatchObject({ exitCode: 0, stderr: "" });
  });

  test("that a command makes are set aside, and it is told", async () => {
    const { run, at, workspace } = fixture(confined, { "app/a": "" });
    execFileSync("git", ["init", "-q"], { cwd: workspace });
    const names = [".envrc", ".VSCode", "app/.npmrc", ".git/commondir", ".config/git"];
    const { stderr } = await run(`mkdir .config; for f in ${names.join(" ")}; do echo x > $f; done`);
    for (const name of names) expect([existsSync(at(name)), stderr]).toEqual([false, expect.stringContaining(name)]);
    expect(readdirSync(workspace).filter((name) => name.startsWith(".envrc.blocked-"))).toHaveLength(1);
    expect((await run("true")).stderr).toBe("");
  });

  test("leave a clone whole and the agent's own, without hooks or settings that run a program", async () => {
    const { run, at } = fixture(driver({ share: randomUUID() }));
    const origin = `${GIT} init -q /tmp/origin; cd /tmp/origin; touch .gitattributes; git add .; ${GIT} commit -qm one`;
    expect(await run(`(${origin}); git clone -q /tmp/origin app`)).toMatchObject({ exitCode: 0, stderr: "" });
    expect(await run("git config user.name b; git status -s", { workdir: "app" })).toMatchObject({
      stdout: "",
      stderr: "",
    });
    const planted = "git config core.fsmonitor x; git config alias.name '!x'; touch .git/hooks/pre-commit";
    expect((await run(planted, { workdir: "app" })).stderr).toContain("app/.git/config, app/.git/hooks/pre-commit");
    const { stdout } = await run("git config --local --name-only -l", { workdir: "app" });
    expect(stdout).toMatch(/remote.origin.url[^]*user.name/);
    expect(stdout).not.toMatch(/fsmonitor|alias/);
    expect((await run("rm -rf app")).exitCode).toBe(0);
    expect(existsSync(at("app"))).toBe(false);
  });

  test("stay guarded when their folder is moved, made a repository or made read-only", async () => {
    const { run, at, workspace } = fixture(confined, { "app/.envrc": "kept", "docs/a": "" });
    execFileSync("sh", ["-c", `${GIT} init -q lib; git -C lib config alias.s status`], { cwd: workspace });
    const config = readFileSync(at("lib/.git/config"), "utf8");
    await run(`mv app app2; mv lib lib2; ${GIT} init -q app2; mkdir app; touch app/.envrc docs/.envrc; chmod 555 docs`);
    await run("echo x > app2/.envrc; echo x > lib2/.git/config");
    expect(["app2/.envrc", "lib2/.git/config"].map((name) => readFileSync(at(name), "utf8"))).toEqual(["kept", config]);
    expect(["app/.envrc", "docs/.envrc"].filter((name) => existsSync(at(name)))).toEqual([]);
  });

  test("that a command on the host makes are not put down to one that runs confined", async () => {
    const { run, at, workspace } = fixture(confined, { a: "" });
    const server = run("touch .envrc; until [ -e done ]; do sleep 0.05; done");
    await until(() => existsSync(at(".envrc")));
    await fixture(() => hostSandbox({ workspace })).run("touch .npmrc");
    writeFileSync(at("done"), "");
    await server;
    expect([".envrc", ".npmrc"].filter((name) => existsSync(at(name)))).toEqual([".npmrc"]);
  });

  test("in a throwaway folder are only those that git obeys", async () => {
    const { run, at, workspace } = fixture(driver({ throwaway: true }), { ".npmrc": "old" });
    execFileSync("git", ["init", "-q"], { cwd: workspace });
    expect(await run("echo new > .npmrc && mkdir .vscode")).toMatchObject({ exitCode: 0, stderr: "" });
    await run("git config core.fsmonitor x; touch .git/hooks/pre-commit; mkdir sub; echo gitdir: .. > sub/.git");
    expect([".vscode", ".git/hooks/pre-commit", "sub/.git"].filter((name) => existsSync(at(name)))).toEqual([
      ".vscode",
    ]);
    expect(readFileSync(at(".git/config"), "utf8")).not.toContain("fsmonitor");
  });

  test("that are locked can be neither changed nor made", async () => {
    const { run, at } = fixture(driver({ locked: ["AGENTS.md", "SOUL.md", "skills"] }), { "AGENTS.md": "kept" });
    await run("echo x > AGENTS.md; echo x > SOUL.md; mkdir -p skills/new; echo x > free");
    expect(["AGENTS.md", "SOUL.md", "free"].map((name) => readFileSync(at(name), "utf8"))).toEqual(["kept", "", "x\n"]);
    expect(readdirSync(at("skills"))).toEqual([]);
  });
});

test("with a layer, commands read the workspace and write only their own folder", async () => {
  const layered: Driver = (place) =>
    driver({ layer: { folder: `${place.workspace}.guests/me`, approved: false } })(place);
  const { run, read, write, grep, at } = fixture(layered, { a: "shared", "../ws.guests/other/b": "secret" });
  await write("c", "mine");
  await write("new/folder/e", "deep");
  const { stdout } = await run(
    "cat a ../ws.guests/other/b ../ws.guests/me/c; echo x > a; echo made > ../ws.guests/me/d",
  );
  expect([stdout, readFileSync(at("a"), "utf8"), await read("d")]).toEqual(["sharedmine", "shared", "made\n"]);
  expect((await run("cat c", { workdir: at("../ws.guests/me") })).stdout).toBe("mine");
  expect((await grep("mine|shared|secret")).map(({ path }) => path)).toEqual(["c", "a"]);
});

test("Seatbelt's profile denies by default, and its later rules close what its earlier ones open", () => {
  const programs = { shown: ["/usr"], links: [], secret: [] };
  const workspace = '/usr/gateway/a "b"';
  const view = { workspace, programs, readable: [workspace], writable: [workspace], user: undefined, fixed: [] };
  const guards = { covered: [`${workspace}/.envrc`], hidden: ["/usr/gateway", `${workspace}/guests`] };
  const rules = seatbeltProfile({ ...view, ...guards, home: "/h", tmp: "/t" }, 5000).split("\n");
  expect(rules[1]).toBe("(deny default)");
  expect(rules.filter((rule) => rule.includes("network"))).toEqual([
    '(allow network-outbound (remote ip "localhost:5000"))',
  ]);
  const own = String.raw`(subpath "/usr/gateway/a \"b\"`;
  expect(rules.slice(-6)).toEqual([
    '(allow file-read* file-map-executable (subpath "/usr"))',
    '(deny file-read* file-write* (subpath "/usr/gateway"))',
    `(allow file-read* file-map-executable ${own}") ${own}") (subpath "/h") (subpath "/t"))`,
    `(allow file-write* ${own}") (subpath "/h") (subpath "/t"))`,
    `(deny file-write* ${own}/.envrc"))`,
    `(deny file-read* file-write* ${own}/guests"))`,
  ]);
});
