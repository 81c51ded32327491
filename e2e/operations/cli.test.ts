// What an operator asks of a running gateway.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { findProgram } from "../../scripts/debian.mjs";
import { cliFor, startProgram } from "../support/cli-process.ts";
import { issue } from "../support/access.ts";
import { configFor, startGateway, startModel, turn } from "../support/index.ts";
import { ROOT } from "../support/start-process.ts";

const run = promisify(execFile);
const [model, gateway] = await Promise.all([startModel(() => "ok"), startGateway()]);
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
const { client } = gateway;
const list = [{ id: "main" }, { id: "data", budget: { dailyUsd: 0.0001 } }];
await client.api.config.patch.mutate({ patch: configFor(model, { agents: { list } }) });
const { muster, json, start, env } = cliFor(gateway);
await gateway.fetch("/metrics");
await turn(client, "agent:data:main", "hello");

test("usage shows what each agent spent, and each budget", async () => {
  expect((await muster("usage")).stdout).toMatch(/^data +1 +0 +100 +20 .*\$0\.0004$/m);
  expect((await json("usage", "--by", "model", "--since", "1h")).items).toMatchObject([{ name: "local/small" }]);
  expect((await json("usage", "--agent", "main")).items).toEqual([]);
  expect((await muster("usage", "budgets")).stdout).toMatch(/agents\.data\.budget\.dailyUsd +0\.0004 +0\.0001/);
  expect(await muster("usage", "--since", "lately")).toMatchObject({ code: 2, stderr: expect.stringContaining("2h") });
});

test("audit shows who did what, to an admin alone", async () => {
  const { key } = await issue(gateway, { name: "nightly" });
  expect((await muster("audit", "--since", "1h")).stdout).toMatch(
    /admin +key\.create +ok[^]*admin +config\.change +ok/,
  );
  expect((await json("audit", "nightly")).items).toMatchObject([{ action: "key.create" }]);
  expect((await json("audit", "--action", "key.create", "--until", "2020-01-01")).items).toEqual([]);
  expect(await start(["audit"], { MUSTER_KEY: key }).ended).toMatchObject({ code: 1, stdout: "" });
});

test("doctor's remedy for a spent budget works when it is pasted", async () => {
  const { stdout } = await muster("doctor", "--agent", "data");
  const [remedy = ""] = /muster config set agents\.data\.budget\.dailyUsd .*/.exec(stdout) ?? [];
  const [alias = ""] = /alias muster=.*/.exec(stdout) ?? [];
  expect(await startProgram("sh", [], env, `${alias}\n${remedy}\n`).ended).toMatchObject({ code: 0, stderr: "" });
  expect((await muster("config", "get", "agents.data.budget.dailyUsd")).stdout).toBe("0.01\n");
  expect((await turn(client, "agent:data:main", "hello")).result).toBe("ok");
});

test("a setting for an agent that does not exist is refused", async () => {
  const { revision } = await client.api.config.get.query();
  expect(await muster("config", "set", "agents.nobody.budget.dailyUsd", "5")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nobody"),
  });
  expect(await client.api.config.get.query()).toMatchObject({ revision });
});

test("every command that Muster's own words name exists, with its options", async () => {
  const sources = ["apps/cli/src", "apps/gateway/src", "apps/dashboard/features", "packages", "examples/prometheus"];
  const pattern = '(: |`|[rR]un |See |<Code>)muster( [a-z][a-z-]*){1,2}[^`.<"]*';
  const { stdout } = await run("grep", ["-rhoE", "--exclude-dir=test", pattern, ...sources], { cwd: ROOT });
  const named = Map.groupBy(stdout.trim().split("\n"), (each) => /muster((?: [a-z][a-z-]*){1,2})/.exec(each)![1]!);
  expect(named.size).toBeGreaterThan(15);
  for (const [command, uses] of named) {
    const words = command.trim().split(" ");
    const help = (await muster(...words, "--help")).stdout;
    // Only a command that has verbs takes the second word for one.
    expect(help, command).toMatch(new RegExp(`^Usage: muster ${words[0]}`));
    expect(words.length > 1 && help.includes("\nCommands:"), command).toBe(false);
    for (const option of uses.join(" ").match(/--[a-z-]+/g) ?? []) expect(help, command).toContain(option);
  }
});

test("a model that cannot be used gets a warning, once", async () => {
  expect(await muster("agents", "update", "main", "--model", "nope/x")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Warning: nope\/x cannot be used\. .*nope/),
  });
  expect(await muster("agents", "update", "main", "--model", "local/small")).toMatchObject({ code: 0, stderr: "" });
});

test("an approver who is nobody gets a warning", async () => {
  const { code, stderr } = await muster(
    "config",
    "set",
    "agents.main.approvals.approvers",
    '["key:admin", "team:Suport"]',
  );
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^Warning: The approver team:suport is nobody now.*\n$/)]);
  await muster("config", "unset", "agents.main.approvals");
});

test("a dry run of config apply shows the change, hides credentials, refuses what a save would, and stores nothing", async () => {
  const { revision, document } = await client.api.config.get.query();
  const apply = (given: object) => start(["config", "apply", "-", "--dry-run"], {}, JSON.stringify(given)).ended;
  const providers = { local: { apiKey: "x7Kq92mZp4Lw81vRt5Yb" } };
  const changed = configFor(model, { agents: { list: [...list, { id: "new" }] }, models: { providers } });
  const { stdout } = await apply(changed);
  expect(stdout).toMatch(/^\+ +"id": "new"[^]*nothing was changed/m);
  expect(stdout).not.toContain(providers.local.apiKey);
  expect((await apply(document)).stdout).toContain("already the same");
  expect(await apply({ limits: { queuedRuns: "many" } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("queuedRuns"),
  });
  expect(await client.api.config.get.query()).toMatchObject({ revision, document });
});

test("the alert rules pass promtool, fire as their own tests say, and name only what /metrics serves", async () => {
  const cwd = join(ROOT, "examples/prometheus");
  await run(findProgram("promtool"), ["check", "rules", "--lint=all", "--lint-fatal", "alerts.yml"], { cwd });
  await run(findProgram("promtool"), ["test", "rules", "alerts.test.yml"], { cwd });
  const served = await (await gateway.fetch("/metrics")).text();
  const rules = readFileSync(join(cwd, "alerts.yml"), "utf8").replaceAll(/^#.*/gm, "");
  const names = new Set(rules.match(/\b(muster|nodejs)_\w+/g));
  expect(names.size).toBeGreaterThan(5);
  for (const name of names) expect(served).toMatch(new RegExp(`^${name}[{ ]`, "m"));
  for (const label of rules.match(/\b(state|kind)="\w+"/g) ?? []) expect(served).toContain(label);
});
