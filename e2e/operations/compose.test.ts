// The Dockerfile and Compose, on a real engine with stand-in base images.
import { execFile } from "node:child_process";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { findCompose } from "../../scripts/docker.mjs";
import { obedient, order } from "../support/access.ts";
import { startEngine } from "../support/docker.ts";
import { configFor, startModel } from "../support/index.ts";
import { importNode, importPostgres } from "../support/stand-in-images.ts";
import { privateFolder, ROOT } from "../support/start-process.ts";

const run = promisify(execFile);
const program = findCompose();
const engine = program ? await startEngine("private") : null;
afterAll(() => engine?.stop());

// These two are the manual's commands.
const BACK_UP = `docker compose exec -T postgres pg_dump --username muster --format custom muster > muster.dump
docker compose exec -T gateway sh -c 'muster backup --only files /tmp/b >&2 && cat /tmp/b && rm /tmp/b' > files.tar`;
const RESTORE = `docker compose run --rm -T gateway sh -c 'cat > /tmp/b && muster restore /tmp/b' < files.tar
docker compose exec -T postgres pg_restore --username muster --dbname muster --single-transaction < muster.dump
docker compose up --detach --wait`;

/** The first stage only runs `npm pack` on the sources, as e2e/install does, so this checkout's package stands for it. */
async function buildImage(folder: string): Promise<void> {
  const { docker } = engine!;
  const pack = await run("npm", ["pack", "--json", "--pack-destination", folder], { cwd: ROOT });
  const [{ filename }] = JSON.parse(pack.stdout) as [{ filename: string }];
  await Promise.all([importNode(docker, folder, join(folder, filename)), importPostgres(docker, folder)]);
  const written = readFileSync(join(ROOT, "Dockerfile"), "utf8");
  writeFileSync(
    join(folder, "Dockerfile"),
    written.replace("RUN npm pack --pack-destination /tmp", "RUN mv *.tgz /tmp"),
  );
  const context = { context: folder, src: ["Dockerfile", filename] };
  expect(await text(await docker.buildImage(context, { t: "muster-gateway" }))).toContain("Successfully tagged");
}

test.skipIf(!engine)(
  "Compose serves a gateway, confines its commands if asked to, and is restored from a backup",
  { timeout: 600_000 },
  async () => {
    const folder = privateFolder();
    await buildImage(folder);
    for (const name of ["docker-compose.yml", "docker-compose.confined.yml"])
      copyFileSync(join(ROOT, name), join(folder, name));
    const env = { PATH: process.env.PATH, HOME: folder, DOCKER_HOST: engine!.host };
    const compose = async (...args: string[]) => (await run(program!, args, { cwd: folder, env })).stdout;
    const inside = (...args: string[]) => compose("exec", "-T", "gateway", ...args);
    const inNetwork = async (...args: string[]) =>
      (await run("nsenter", [`--net=/proc/${engine!.pid}/ns/net`, ...args])).stdout;
    const doctor = () => inside("sh", "-c", "muster doctor || true");
    onTestFinished(async () => {
      await compose("down", "--timeout", "0");
    });
    await inNetwork("busybox", "ip", "link", "set", "lo", "up");

    await compose("up", "--no-build", "--wait");
    expect(await compose("logs", "gateway")).toContain("Sign in (works once)");
    const key = (await inside("cat", "/var/lib/muster/admin.key")).trim();
    const curl = (path: string, ...args: string[]) =>
      inNetwork(
        "curl",
        "-sS",
        "--noproxy",
        "*",
        "-H",
        `authorization: Bearer ${key}`,
        ...args,
        `http://127.0.0.1:18789${path}`,
      );
    const use = (tool: string, parameters: object) =>
      curl("/v1/tools/invoke", "--json", JSON.stringify({ tool, parameters }));
    expect(await curl("/tasks")).toContain("/_next/");
    await use("write", { path: "note.txt", content: "kept" });
    expect(await inside("id", "-un")).toBe("node\n");
    expect(await inside("git", "--version")).toContain("git version");
    expect(await doctor()).toMatch(/Fix: .*docker-compose\.confined\.yml/);

    await compose("-f", "docker-compose.yml", "-f", "docker-compose.confined.yml", "up", "--no-build", "--wait");
    expect(await use("read", { path: "note.txt" })).toContain("kept");
    expect(await doctor()).toContain("Commands run confined");

    // The engine has no network, so the model is reached through a socket in a volume.
    await using model = await startModel(obedient);
    const { port } = new URL(model.url);
    const { Mountpoint } = await engine!.docker.getVolume("muster_socket").inspect();
    const relay = createServer((socket) => pipeline(socket, connect(Number(port), "127.0.0.1"), socket, () => {}));
    relay.listen({ path: join(Mountpoint, "model"), writableAll: true }).unref();
    const onward = `net.createServer((s) => stream.pipeline(s, net.connect("/run/postgresql/model"), s, () => {}))`;
    await compose("exec", "--detach", "gateway", "node", "-e", `${onward}.listen(${port}, "127.0.0.1")`);
    await inside(
      "sh",
      "-c",
      'echo "$0" | muster config apply -',
      JSON.stringify(configFor(model, { tools: { exec: { ask: "elevated" } } })),
    );
    const command = "cat note.txt; ls /var/lib/muster/admin.key /run/postgresql";
    const said = await inside("muster", "agent", "--message", order("bash", { command }));
    expect(said).toMatch(/kept[^]*admin\.key.*No such file[^]*postgresql.*No such file/);

    const paste = (script: string) =>
      run("sh", ["-ec", `docker() { shift; "$0" "$@"; }\n${script}`, program!], { cwd: folder, env });
    await paste(BACK_UP);
    await compose("down", "--volumes", "--timeout", "0");
    await paste(RESTORE);
    expect(await use("read", { path: "note.txt" })).toContain("kept");
    expect(await inside("muster", "sessions", "history", "agent:main:main")).toContain("No such file");
  },
);
