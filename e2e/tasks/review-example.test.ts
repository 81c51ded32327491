import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Task } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { issue, order } from "../support/access.ts";
import { startProgram } from "../support/cli-process.ts";
import { startRepository } from "../support/git.ts";
import { configFor, gate, startGateway, startModel, until } from "../support/index.ts";

const root = join(import.meta.dirname, "../..");
const scratch = await mkdtemp(join(tmpdir(), "muster-review-"));
const repository = await startRepository({ "change.txt": "none" });
const branches = Array.from({ length: 20 }, (_, n) => `team/change-${n}`);
const verdictOf = (branch: string) => (branches.indexOf(branch) % 3 ? "approve" : "reject");
const commits = new Map<string, string>();
for (const branch of branches)
  commits.set(branch, await repository.commit(branch, { "change.txt": `${verdictOf(branch)} ${branch}` }));

const called: Task[] = [];
const receiver = createServer((request, response) => {
  json(request).then(
    (body) => (called.push((body as { data: Task }).data), response.end()),
    () => {},
  );
});
await once(receiver.listen(0, "127.0.0.1"), "listening");
const receiverHost = `127.0.0.1:${(receiver.address() as AddressInfo).port}`;

// It knows a branch only from the files of its checkout.
const midway = gate();
let answers = 0;
const model = await startModel(async ({ messages, lastUser, lastToolResult }) => {
  const copy = /^CALL (.*)$/m.exec(lastUser)?.[1];
  if (copy) return lastToolResult === undefined ? { calls: [JSON.parse(copy)] } : "Done";
  const lost = messages.findLastIndex(({ role }) => role === "user");
  const [, verdict, summary] = /^(approve|reject) (\S+)/.exec(messages.slice(lost).at(-1)?.text ?? "") ?? [];
  if (!verdict) return { calls: [{ name: "bash", args: { command: "tee outputs/review.md <change.txt" } }] };
  if (++answers > 5) await midway.wait();
  return JSON.stringify(lastUser.includes("origin/main") ? { approve: verdict === "approve" } : { verdict, summary });
});
const config = configFor(model, { tools: { exec: { ask: "elevated" } }, callbacks: { allowedHosts: [receiverHost] } });
const gateway = await startGateway({ config });
afterAll(async () => {
  receiver.close();
  await Promise.all([
    gateway.stop(),
    model.stop(),
    repository[Symbol.asyncDispose](),
    rm(scratch, { recursive: true }),
  ]);
});
repository.token = "tok-0a1b2c3d4e5f6789";
const secret = { name: "GIT_TOKEN", value: repository.token, hosts: [repository.host], agents: ["main"] };
await gateway.client.api.secrets.set.mutate({ ...secret, usableBy: "keys" });
const { key } = await issue(gateway, { role: "runner", agents: ["main"] });
const access = { MUSTER_URL: gateway.url, MUSTER_KEY: key };

const inShell = (script: string, env = {}) =>
  startProgram(
    "bash",
    ["-c", `muster() { "${process.execPath}" "${root}/bin/muster.mjs" "$@"; }; cd "${scratch}" && ${script}`],
    {
      ...access,
      ...env,
    },
  ).ended;

const github = { GITHUB_SERVER_URL: `http://${repository.host}`, GITHUB_REPOSITORY: "app", GITHUB_BASE_REF: "main" };

async function stepsOf(name: string): Promise<{ run: string }[]> {
  const workflow = await readFile(join(root, "examples/review", name), "utf8");
  return parse(workflow).jobs.review.steps;
}

test("twenty branches are reviewed at once, with a gateway killed midway, and each result is its own branch's", async () => {
  await using second = await startGateway({ config, databaseUrl: gateway.databaseUrl });
  const env = { ...github, GIT_SECRET: "GIT_TOKEN", CALLBACK_URL: `http://${receiverHost}/`, OUT: scratch };
  await inShell(`git clone -q ${repository.path} clone && ln -s ${root}/examples/review/review-branches.ts clone/`);
  const ended = inShell(`cd clone && ${(await stepsOf("all-branches.yml"))[3]?.run}`, env);
  await midway.reached;
  // One comes back with its folders, and the other's are gone with it.
  await Promise.all([gateway.kill(), second.kill()]);
  midway.open();
  await gateway.restart();
  const { code, stdout } = await ended;
  expect(stdout.trim().split("\n")).toEqual(
    branches.toSorted().map((branch) => `${branch}: ${verdictOf(branch)}. ${branch}`),
  );
  expect(code).not.toBe(0);

  await until(() => new Set(called.map(({ id }) => id)).size === branches.length, 60_000);
  expect(called.some(({ attempts }) => attempts > 1)).toBe(true);
  for (const branch of branches) {
    const [verdict, report] = [verdictOf(branch), `${verdictOf(branch)} ${branch}`];
    expect(await readFile(join(scratch, `${encodeURIComponent(branch)}.md`), "utf8")).toBe(report);
    const task = called.find(({ metadata }) => metadata.branch === branch);
    expect(task).toMatchObject({ output: { verdict, summary: branch }, git: { commit: commits.get(branch) } });
    expect(await (await gateway.fetch(task!.files[0]!.url, { key })).text()).toBe(report);
  }
}, 180_000);

test("the guide's workflow for a pull request passes or fails as the review does", async () => {
  expect(await readFile(join(root, "docs/guides/review-code-in-ci.md"), "utf8")).toContain(
    await readFile(join(root, "examples/review/pull-request.yml"), "utf8"),
  );
  midway.open();
  const [review, summary] = (await stepsOf("pull-request.yml")).slice(2);
  for (const [number, code] of [
    [0, 4],
    [1, 0],
  ] as const) {
    const branch = branches[number]!;
    const GITHUB_REF = `refs/pull/${number}/merge`;
    await repository.git("update-ref", GITHUB_REF, branch);
    const github = {
      GITHUB_SERVER_URL: `http://${repository.host}`,
      GITHUB_REPOSITORY: "app",
      GITHUB_BASE_REF: "main",
    };
    expect(await inShell(review!.run, { ...github, GITHUB_REF })).toMatchObject({ code });
    await inShell(summary!.run, { GITHUB_STEP_SUMMARY: `summary-${number}` });
    expect(await readFile(join(scratch, `summary-${number}`), "utf8")).toBe(`${verdictOf(branch)} ${branch}`);
  }
});

test("muster run takes files and folders, and a repeat with the same key follows the first task", async () => {
  await writeFile(join(scratch, "a.txt"), "a");
  const MESSAGE = order("bash", { command: "cat a.txt data/deep/b named >outputs/all" });
  const command =
    'muster run "$MESSAGE" --file a.txt --file data --file named=a.txt --idempotency-key files --json --out';
  const first = await inShell(`mkdir -p data/deep && printf b >data/deep/b && ${command} one`, { MESSAGE });
  const again = await inShell(`${command} two`, { MESSAGE });
  expect(JSON.parse(again.stdout).id).toBe(JSON.parse(first.stdout).id);
  expect(await readFile(join(scratch, "two/outputs/all"), "utf8")).toBe("aba");
  expect(await inShell("muster run hi --file missing")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("missing"),
  });
});
