import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import Docker from "dockerode";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startEngine, TEST_IMAGE } from "../../../e2e/support/docker.ts";
import type { DockerOptions } from "../src/docker/layout.ts";
import type { DockerSandboxesOptions } from "../src/docker/sandboxes.ts";
import { DockerSandboxes } from "../src/index.ts";
import { commandSuite } from "./command-suite.ts";
import { fileSuite } from "./file-suite.ts";
import { type Driver, fixture } from "./fixture.ts";

const engine = await startEngine();
if (engine) process.env.DOCKER_HOST = engine.host;
const closing: Promise<void>[] = [];
afterAll(async () => {
  await Promise.all(closing);
  await engine?.stop();
});

function gateway(overrides: Partial<DockerSandboxesOptions> = {}, fleet = randomUUID()) {
  const scratchRoot = mkdtempSync(join(tmpdir(), "muster-scratch-"));
  const options = { fleet: async () => fleet, gateway: "gw", scratchRoot, idleMs: () => 60_000, log() {} };
  const sandboxes = new DockerSandboxes({ ...options, neededScratch: async () => [], ...overrides });
  onTestFinished(() => void closing.push(sandboxes.close().then(() => rmSync(scratchRoot, { recursive: true }))));
  const driver =
    ({ settings, ...own }: Partial<DockerOptions> = {}): Driver =>
    (place) =>
      sandboxes.sandbox({ ...place, share: "one", access: "rw", settings: { image: TEST_IMAGE, ...settings }, ...own });
  const containers = () => engine!.docker.listContainers({ all: true, filters: { label: [`muster.fleet=${fleet}`] } });
  return { sandboxes, driver, containers, fleet, scratchRoot, scratch: () => readdirSync(scratchRoot) };
}

const writable: Driver = (place) => gateway().driver()(place);

describe.skipIf(!engine)("in Docker", { timeout: 60_000 }, () => {
  describe("files", () => fileSuite(writable));
  describe("commands", () => commandSuite(writable));

  test("a container has no network, capabilities or root, and limits on processes and memory", async () => {
    const { run } = fixture(gateway().driver({ settings: { memory: "32m", cpus: 0.5, pidsLimit: 300 } }));
    const limit = async (v2: string, v1: string) =>
      (await run(`cd /sys/fs/cgroup; cat ${v2} 2>/dev/null || cat ${v1}`)).stdout;
    expect((await run("ip -o link show up | cut -d: -f2; ip route")).stdout).toBe(" lo\n");
    expect((await run("grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status")).stdout).toMatch(
      /^CapBnd:\s0+\nNoNewPrivs:\s1\n$/,
    );
    expect(Number((await run("id -u")).stdout)).toBeGreaterThan(0);
    expect((await run("touch /bin/x")).stderr).toContain("Read-only file system");
    expect(await limit("pids.max", "pids/pids.max")).toBe("300\n");
    expect(await limit("cpu.max", "cpu/cpu.cfs_quota_us")).toMatch(/^50000\b/);
    expect(await limit("memory.max", "memory/memory.limit_in_bytes")).toBe(`${32 * 2 ** 20}\n`);
    expect((await run("dd if=/dev/zero of=/dev/null bs=100M count=1")).exitCode).toBe(137);
    expect((await run("dd if=/dev/zero of=/dev/null bs=4M count=1")).exitCode).toBe(0);
  });

  test("an engine that says it has SELinux is told not to label the container, and no other is", async () => {
    async function securityOptions() {
      const { driver, containers } = gateway();
      await fixture(driver()).run("true");
      const [{ Id } = { Id: "" }] = await containers();
      return (await engine!.docker.getContainer(Id).inspect()).HostConfig.SecurityOpt as string[];
    }
    expect(await securityOptions()).toEqual(["no-new-privileges"]);
    // SELinux itself needs a kernel that was started with it.
    using _info = vi
      .spyOn(Docker.prototype, "info")
      .mockImplementation(async () => ({ SecurityOptions: ["name=selinux"] }));
    expect(await securityOptions()).toEqual(["no-new-privileges", "label=disable"]);
  });

  test("ro stops commands and file tools alike, and neither reads what the container's user cannot", async () => {
    const { run, read, write, append, grep, at } = fixture(gateway().driver({ access: "ro" }), {
      a: "one",
      shut: "one",
    });
    chmodSync(at("shut"), 0);
    expect([(await run("cat a shut")).stdout, await read("/workspace/a")]).toEqual(["one", "one"]);
    await expect(read("shut")).rejects.toThrow("permission denied");
    expect(await grep("one")).toHaveLength(1);
    expect((await run("echo two > a")).stderr).toContain("Read-only file system");
    for (const change of [write, append]) await expect(change("a", "two")).rejects.toThrow("read-only");
    expect(readFileSync(at("a"), "utf8")).toBe("one");
  });

  test.each(["ro", "rw"] as const)(
    "with %s, neither reads what is withheld, even once it is replaced",
    async (access) => {
      const files = { open: "word", "memory.md": "word", "memory/a.md": "word" };
      const withheld = (workspace: string) => ["MEMORY.md", "memory"].map((name) => join(workspace, name));
      const driver: Driver = (place) =>
        gateway().driver({ access, locked: ["memory"], withheld: withheld(place.workspace) })(place);
      const { run, read, grep, at } = fixture(driver, files);
      for (const _ of ["at first", "replaced"]) {
        expect((await run("cat open memory.md memory/*")).stdout).toBe("word");
        expect(await grep("word")).toHaveLength(1);
        await expect(read("memory/a.md")).rejects.toThrow("owners' private sessions");
        writeFileSync(at("new"), "word");
        renameSync(at("new"), at("memory.md"));
      }
    },
  );

  test("none gives a scratch folder, with the skills in it to read", async () => {
    const files = { private: "word", "skills/s/SKILL.md": "word" };
    const { run, read, write, glob, grep, at } = fixture(gateway().driver({ access: "none" }), files);
    await write("deep/note", "a");
    await run("printf b >> deep/note; touch deep/more; ln -s /workspace/deep/note link");
    expect(await read("link")).toBe("ab");
    expect(await glob("*")).toEqual(["deep/more", "deep/note", "skills/s/SKILL.md"]);
    expect([await read("skills/s/SKILL.md"), (await run("cat private skills/s/*")).stdout]).toEqual(["word", "word"]);
    expect(await grep("word")).toHaveLength(1);
    await expect(read(at("private"))).rejects.toThrow("no such file");
    await expect(write("skills/s/SKILL.md", "x")).rejects.toThrow("read-only");
    expect((await run("touch skills/x")).stderr).toContain("Read-only file system");
    expect(existsSync(at("deep"))).toBe(false);
  });

  test("a skills link out of the workspace is not mounted, and the gateway's files keep commands out", async () => {
    const { driver } = gateway();
    const linked = fixture(driver({ access: "none" }), { a: "" });
    symlinkSync("../ws-outside", linked.at("skills"));
    expect((await linked.run("ls -A")).stdout).toBe("");
    const exposed = fixture(driver(), { "home/key": "token" }, ["home/key"]);
    await expect(exposed.run("cat home/key")).rejects.toThrow("holds the gateway's own files");
  });

  test("a folder that becomes a link after its path was checked leads nowhere", async () => {
    const { sandbox, at } = fixture(writable, { "folder/secret.txt": "mine" });
    await sandbox.update("folder/secret.txt", 100, () => {
      renameSync(at("folder"), at("moved"));
      symlinkSync("../ws-outside", at("folder"));
      return Buffer.from("changed");
    });
    expect(readFileSync(at("../ws-outside/secret.txt"), "utf8")).toBe("secret\n");
    expect(readFileSync(at("moved/secret.txt"), "utf8")).toBe("changed");
  });

  test("under a gateway that is not root, an edited script keeps its mode and owner", async () => {
    const { workspace, at } = fixture(writable, { script: "#!/bin/sh\necho one\n" });
    const [uid, gid] = process.getuid!() === 0 ? [1234, 1234] : [process.getuid!(), process.getgid!()];
    for (const path of ["..", ".", "script"]) chownSync(at(path), uid, gid);
    chmodSync(at("script"), 0o750);
    const script = `
      const [, module, workspace, image, uid, gid] = process.argv;
      const [{ DockerSandboxes }] = await Promise.all([module, "dockerode", "@vscode/ripgrep"].map((name) => import(name)));
      if (process.getuid() === 0) {
        const socket = fs.statSync(process.env.DOCKER_HOST.replace("unix://", ""), { throwIfNoEntry: false });
        process.setgroups(socket ? [socket.gid] : []);
        process.setgid(+gid);
        process.setuid(+uid);
      }
      const all = new DockerSandboxes({ fleet: async () => workspace, gateway: "gw", scratchRoot: workspace + "-scratch", idleMs: () => 60000, log() {} });
      const sandbox = all.sandbox({ workspace, share: "one", access: "rw", settings: { image } });
      await sandbox.update("script", 100, (old) => Buffer.from(old + "echo two\\n"));
      const command = "sed -i s/one/three/ script; ./script; touch made";
      await sandbox.exec({ command, workdir: ".", env: {}, timeoutMs: 30000, signal: new AbortController().signal, onOutput: (to, chunk) => process[to].write(chunk) });
      await all.close();`;
    const args = [new URL("../src/index.ts", import.meta.url).href, workspace, TEST_IMAGE, `${uid}`, `${gid}`];
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, ...args]);
    expect(stdout).toBe("three\ntwo\n");
    expect(statSync(at("script"))).toMatchObject({ uid, gid, mode: 0o100750 });
    expect(statSync(at("made"))).toMatchObject({ uid, gid });
  });

  test("output passes byte for byte, and a command cannot break the shell that runs it", async () => {
    const { run } = fixture(gateway().driver({ access: "none" }));
    expect(await run(String.raw`printf 'a\0\001'; printf '\001' >&2`)).toMatchObject({
      stdout: "a\0\u0001",
      stderr: "\u0001",
    });
    expect((await run("head -c 3000000 /dev/zero")).stdout).toHaveLength(3_000_000);
    expect((await run("echo 'open")).exitCode).toBe(2);
    expect((await run("echo kept > note; kill 0")).exitCode).toBe(143);
    expect((await run("kill -9 $PPID")).exitCode).toBe(137);
    await expect(run("true", { env: { "a;b": "" } })).rejects.toThrow("letters, digits and _");
    const container = engine!.docker.getContainer((await run("hostname")).stdout.trim());
    await expect(run("sleep 30", { onStart: () => void container.kill() })).rejects.toThrow("container stopped");
    expect((await run("cat note")).stdout).toBe("kept\n");
  });

  test("a container is shared only under the same name, mounts and limits", async () => {
    const { driver } = gateway();
    const hostOf = async (options: Partial<DockerOptions>, files = {}) =>
      (await fixture(driver({ access: "none", ...options }), files).run("hostname")).stdout;
    const [first, same, ...others] = await Promise.all([
      hostOf({}),
      hostOf({}),
      hostOf({ share: "two" }),
      hostOf({ settings: { memory: "64m" } }),
      hostOf({}, { "skills/a/SKILL.md": "" }),
    ]);
    expect(same).toBe(first);
    expect(new Set([first, ...others]).size).toBe(4);
  });

  test("an idle container goes with its scratch folder, and a busy one stays", async () => {
    const { driver, containers, scratch } = gateway({ idleMs: () => 100 });
    const { run } = fixture(driver({ access: "none" }));
    const [slow] = await Promise.all([run("mkdir -p a/b; chmod 0 a; sleep 1; echo done"), run("true")]);
    expect(slow.stdout).toBe("done\n");
    await expect.poll(async () => [...(await containers()), ...scratch()], { timeout: 30_000 }).toEqual([]);
  });

  test("a failed set-up leaves nothing, and a sweep takes only this fleet's orphans", async () => {
    const { sandboxes, driver, containers, scratch, scratchRoot, fleet } = gateway();
    const { run } = fixture(driver({ access: "none", settings: { network: "no-such-network" } }));
    await expect(run("true")).rejects.toMatchObject({
      type: "unavailable",
      message: expect.stringContaining("no-such-network"),
    });
    await expect.poll(async () => [...(await containers()), ...scratch()], { timeout: 30_000 }).toEqual([]);

    const make = (owner: string, maker: string) =>
      engine!.docker.createContainer({
        Image: TEST_IMAGE,
        Cmd: ["sh"],
        Labels: { "muster.fleet": owner, "muster.gateway": maker },
      });
    const [peer, foreign] = await Promise.all([
      make(fleet, "live"),
      make(randomUUID(), "dead"),
      make(fleet, "dead"),
      make(fleet, "gw"),
    ]);
    for (const left of [peer, foreign]) onTestFinished(() => left.remove());
    const used = fixture(driver({ access: "none" }));
    await used.run("echo kept > /tmp/a; echo too > a");
    writeFileSync(join(scratchRoot, "left"), "");
    await sandboxes.sweep(async () => ["gw", "live"]);
    expect((await containers()).map(({ Labels }) => Labels["muster.gateway"]).toSorted()).toEqual(["gw", "live"]);
    expect((await foreign.inspect()).State.Status).toBe("created");
    expect(scratch()).toHaveLength(1);
    expect((await used.run("cat /tmp/a a")).stdout).toBe("kept\ntoo\n");
  });

  test("a missing image is built once, with progress, and its bash is used", async () => {
    const image = `muster-test-${randomUUID()}`;
    const script = String.raw`printf '#!/bin/sh\nshift 2\nSHELL=bash exec sh "$@"\n' > /bin/bash && chmod +x /bin/bash`;
    const { workspace: context } = fixture(writable, { Dockerfile: `FROM ${TEST_IMAGE}\nRUN ${script}\n` });
    const [logged, shown] = [[] as string[], [] as string[]];
    const { driver, sandboxes } = gateway({ ownImage: { image, context }, log: (line) => logged.push(line) });
    const use = (share: string, onProgress?: DockerOptions["onProgress"]) =>
      fixture(driver({ share, settings: { image }, onProgress })).run("echo $SHELL");
    const results = await Promise.all([use("a", (line) => shown.push(line)), use("b")]);
    expect(results.map(({ stdout }) => stdout)).toEqual(["bash\n", "bash\n"]);
    expect(logged.filter((line) => line.startsWith("Building"))).toHaveLength(1);
    expect(shown).toContainEqual(expect.stringContaining("Step 2/2"));
    await sandboxes.close();
    await engine!.docker.getImage(image).remove({ noprune: true });
  });
});

test("with the engine away, every operation fails and names the remedy", async () => {
  const { run, read, write, glob, at } = fixture(writable, { a: "one" });
  vi.stubEnv("DOCKER_HOST", `unix://${at("no.sock")}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const attempt of [() => run("touch b"), () => read("a"), () => write("b", ""), () => glob("*")]) {
    await expect(attempt()).rejects.toMatchObject({
      type: "unavailable",
      message: expect.stringContaining("Start Docker"),
    });
  }
  expect(statSync(at("b"), { throwIfNoEntry: false })).toBeUndefined();
});
