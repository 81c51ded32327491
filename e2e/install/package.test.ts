import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { privateFolder, ROOT, start } from "../support/start-process.ts";
import { obedient, order } from "../support/access.ts";
import { configFor, startModel } from "../support/index.ts";

const TIMEOUT_MS = 900_000;
const model = await startModel(obedient);
afterAll(() => model.stop());

// A user's shell: the Node that ran `npm test` comes first, however old, and nothing of this checkout is in reach.
const PATH = [dirname(process.env.npm_node_execpath ?? process.execPath), ...process.env.PATH!.split(delimiter)]
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);
// What tells npm where its registry is, and whom to trust there, stays.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_(registry|cache|cafile)$)|NODE_(?!EXTRA_CA_CERTS$)|VITEST)/.test(name),
);
const env = { ...Object.fromEntries(inherited), PATH };

async function run(cwd: string, program: string, ...args: string[]) {
  return (await promisify(execFile)(program, args, { cwd, env, timeout: TIMEOUT_MS })).stdout;
}

async function packed(folder: string) {
  const [{ filename }] = JSON.parse(await run(ROOT, "npm", "pack", "--json", "--pack-destination", folder));
  return join(folder, filename);
}

/** A repository of the work tree as it is now, committed or not. npm builds the package from these sources alone. */
async function gitUrl(folder: string) {
  const repository = join(folder, "muster.git");
  const git = (...args: string[]) => run(ROOT, "git", `--git-dir=${repository}`, `--work-tree=${ROOT}`, ...args);
  await run(folder, "git", "init", "--bare", repository);
  await git("add", "--all");
  await git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--no-gpg-sign", "-m", "Snapshot");
  return `git+${pathToFileURL(repository).href}`;
}

test.for([
  { from: "npm pack", source: packed },
  { from: "a git URL", source: gitUrl },
])("installed from $from, it serves the dashboard and runs turns", { timeout: TIMEOUT_MS }, async ({ source }) => {
  const folder = privateFolder();
  const spec = await source(folder);
  await run(folder, "npm", "install", "--global", "--prefix", folder, "--prefer-offline", "--no-audit", spec);
  const muster = join(folder, "bin/muster");
  const home = join(folder, "home");
  const config = join(folder, "muster.json5");
  const list = [{ id: "main" }, { id: "apart", runtime: { type: "rpc" } }];
  writeFileSync(config, JSON.stringify(configFor(model, { agents: { list } })));
  const gateway = start(
    { PATH, MUSTER_HOME: home, MUSTER_CONFIG: config },
    { cwd: folder, command: [muster, "gateway", "run"] },
  );
  const url = new URL(await gateway.ready()).origin;

  const page = await (await fetch(`${url}/tasks`)).text();
  const script = await fetch(url + /<script src="(\/_next\/[^"]+)"/.exec(page)![1]);
  expect([script.status, script.headers.get("content-type")]).toEqual([200, expect.stringContaining("javascript")]);

  const key = readFileSync(join(home, "admin.key"), "utf8").trim();
  async function ask(agent: string, content: string) {
    const response = await fetch(`${url}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify({ model: `muster/${agent}`, messages: [{ role: "user", content }] }),
    });
    return response.text();
  }
  await ask("main", order("write", { path: "haystack.txt", content: "a needle" }));
  expect(await ask("main", order("grep", { pattern: "needle" }))).toMatch(/haystack\.txt.*a needle/);
  expect(await ask("apart", order("bash", { command: "echo $((6 * 7)) apart" }))).toContain("42 apart");

  const installed = join(folder, "lib/node_modules/muster-gateway");
  expect(await run(folder, muster, "--help")).toContain("gateway");
  expect(existsSync(join(installed, "sandbox/Dockerfile"))).toBe(true);
  expect(existsSync(join(installed, "node_modules/playwright-core"))).toBe(true);
  expect(readdirSync(join(installed, "node_modules"))).not.toContain("@prisma");
  gateway.ctrlC();
  expect((await gateway.ended).code).toBe(0);
});
