import { execFile } from "node:child_process";
import { globSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startProgram } from "../support/cli-process.ts";
import { configFor, type Reply, startGateway, startModel, until } from "../support/index.ts";

const run = promisify(execFile);
const root = join(import.meta.dirname, "../..");
const project = await mkdtemp(join(tmpdir(), "muster-outside-"));
const replies: Reply[] = [{ text: "The night was", hang: true }, { text: "The night was quiet." }];
const model = await startModel(() => replies.shift()!);
const gateway = await startGateway();
afterAll(() => Promise.all([gateway.stop(), model.stop(), rm(project, { recursive: true })]));

beforeAll(async () => {
  const packed = await run("npm", ["run", "--silent", "pack", "-w", "packages/client", "--", project], { cwd: root });
  await writeFile(join(project, "package.json"), JSON.stringify({ type: "module" }));
  // tRPC names TypeScript as a peer, which only a project that compiles needs.
  const flags = ["--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts"];
  await run("npm", ["install", packed.stdout.trim(), "--legacy-peer-deps", ...flags], { cwd: project });
});

async function compile(name: string, source: string) {
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "esnext", types: [] };
  await writeFile(join(project, `${name}.ts`), source);
  await writeFile(join(project, `${name}.json`), JSON.stringify({ compilerOptions, files: [`${name}.ts`] }));
  const args = ["-p", join(project, `${name}.json`), "--pretty", "false"];
  return (await startProgram(join(root, "node_modules/.bin/tsc"), args, {}).ended).stdout;
}

test("it installs with no server code and no server's dependency", async () => {
  const modules = join(project, "node_modules");
  expect(globSync(["[a-z]*", "@*/*"], { cwd: modules }).toSorted()).toEqual([
    "@muster/client",
    "@trpc/client",
    "@trpc/server",
    "eventsource-parser",
    "ws",
    "zod",
  ]);
  const own = join(modules, "@muster/client");
  expect((await readdir(join(own, "types/packages"))).toSorted()).toEqual(["client", "protocol"]);
  const code = await Promise.all(globSync(join(own, "*.js")).map((file) => readFile(file, "utf8")));
  const sources = code.join("\n").matchAll(/^\/\/ ((?:apps|packages|node_modules)\/[^/]+)\//gm);
  expect(new Set(sources.map((match) => match[1]))).toEqual(new Set(["packages/client", "packages/protocol"]));
});

test("it bundles for a browser", async () => {
  const stdin = { contents: 'export * from "@muster/client"', resolveDir: project };
  const { metafile } = await build({ stdin, bundle: true, platform: "browser", write: false, metafile: true });
  expect(Object.keys(metafile.inputs).filter((file) => file.includes("/ws/"))).toEqual([]);
});

test("its types stand alone: right calls compile, and each wrong one does not", async () => {
  const right = [
    'import { createClient, GatewayError, type Task } from "@muster/client";',
    'const client = createClient({ url: "http://127.0.0.1" });',
    "const tasks: Task[] = (await client.api.tasks.list.query({ status: 'failed' })).items;",
    'const ran = await client.invoke("bash", { command: "ls" });',
    "const exitCode: number | null | undefined = ran.details.exitCode;",
    'const bytes: number = (await client.invoke("write", { path: "a", content: "" })).details.bytes;',
    'const own = await client.invoke("deploy", { anything: 1 });',
    'const run = await client.send({ sessionKey: "agent:main:main", message: "hi" });',
    'for await (const event of run) if (event.type === "end") tasks.push(event.task);',
  ];
  const wrong = [
    "client.api.tasks.absent.query();",
    "client.api.tasks.list.query({ status: 'done' });",
    "(await client.api.tasks.get.query({ id: '1' })).colour;",
    'client.api.keys.create.mutate({ name: "no role" });',
    'client.send({ message: "no session" });',
    'client.invoke("bash", { cmd: "ls" });',
    'client.invoke("bash", { command: 1 });',
    'client.invoke("bash", { command: "ls", timeout: 1 });',
    'client.invoke("process", { action: "dance" });',
    "ran.details.bytes;",
    "own.details.anything;",
    "for await (const event of run) event.text;",
    '(error: GatewayError) => error.type === "oops";',
  ];
  const errors = (await compile("calls", [...right, ...wrong].join("\n"))).match(/^\S.*/gm) ?? [];
  const lines = errors.map((error) => [...right, ...wrong][Number(/calls\.ts\((\d+),/.exec(error)?.[1]) - 1] ?? error);
  expect([...new Set(lines)]).toEqual(wrong);
});

test("the tool types are fresh, and cover every built-in tool", async () => {
  const check = startProgram(process.execPath, [join(root, "packages/client/build/tool-types.mjs"), "--check"], {});
  expect(await check.ended).toEqual({ code: 0, stdout: "", stderr: "" });
  const generated = await readFile(join(root, "packages/client/src/builtin-tools.ts"), "utf8");
  expect(generated).not.toMatch(/^ {4}details: unknown/m);
  const { items } = await gateway.client.api.tools.explain.query();
  expect(generated.match(/(?<=^ {2}"?)[\w.]+/gm)?.toSorted()).toEqual(items.map(({ tool }) => tool).toSorted());
});

test("the manual's script creates an agent, streams its run across a restart, and reads its task", async () => {
  await gateway.client.api.config.patch.mutate({ patch: configFor(model) });
  const [, example] = /```js\n(.*?)```/s.exec(await readFile(join(root, "docs/reference/client.md"), "utf8"))!;
  await writeFile(join(project, "example.js"), example!);
  const env = { MUSTER_URL: gateway.url, MUSTER_KEY: gateway.adminKey };
  // Without Node's own WebSocket, as in Node 20.
  using script = startProgram(process.execPath, ["--no-experimental-websocket", join(project, "example.js")], env);
  await until(() => script.seen.stdout === "The night was" || script.seen.stderr);
  await gateway.kill();
  await gateway.restart();
  expect(await script.ended).toEqual({
    code: 0,
    stdout: "The night was quiet.\nreporter: succeeded, attempts: 2\n",
    stderr: "",
  });
});

test("its README names the pages that are not in the package, and links to none of them", async () => {
  const readme = await readFile(join(project, "node_modules/@muster/client/README.md"), "utf8");
  expect(readme).toContain("procedures (`docs/reference/procedures.md` in Muster's repository)");
  expect(readme).not.toMatch(/\]\((?!https?:|#)/);
});
