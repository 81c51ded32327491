// The commands of the tutorial and the guides, read from the pages, on a real gateway with the demo's scripted model.
import { globSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test, type TestContext, vi } from "vitest";
import { demoScript } from "../../demo/script.ts";
import { scriptedModels } from "../../demo/start.ts";
import { SLACK_TOKENS, startSlack } from "../support/chat/slack.ts";
import { startRepository } from "../support/git.ts";
import { type GatewayOptions, startGateway, startModel, until } from "../support/index.ts";
import { writeFiles, writeSessions } from "../support/openclaw-home.ts";
import { codeBlocksOf, follow, makeFolder, type Reader, ROOT } from "./reader.ts";

const model = await startModel(demoScript({ outage: false }), { record: false });
afterAll(() => model.stop());

/** What a reader pastes when a command asks for a secret. */
const PASTED = "tok-0a1b2c3d4e5f6789";
vi.setConfig({ testTimeout: 300_000 });

/** A new gateway and an empty folder. `read` follows the page that the test is named for. */
async function openDesk({ task }: TestContext, options?: GatewayOptions) {
  await using parts = new AsyncDisposableStack();
  const folder = parts.use(await makeFolder()).path;
  const gateway = parts.use(await startGateway(options));
  const { api } = gateway.client;
  await api.config.patch.mutate({ patch: scriptedModels(model.url) });
  const access = { MUSTER_URL: gateway.url, MUSTER_KEY: gateway.adminKey, MUSTER_HOME: gateway.home, PASTED };
  const read = ({ env, typed }: Partial<Reader> = {}) =>
    follow(task.name, { folder, env: { ...access, ...env }, typed });
  const opened = parts.move();
  return { gateway, api, folder, read, [Symbol.asyncDispose]: () => opened.disposeAsync() };
}

test.concurrent("tutorial.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, read } = desk;
  const approval = () => until(async () => (await api.approvals.list.query({})).items[0]);
  const printed = await read({
    typed: { "<approval>": async () => (await approval()).id, "<task>": async () => (await approval()).taskId },
  });
  const shown = (await codeBlocksOf("tutorial.md")).find(({ lang }) => lang === "text")!.text;
  for (const text of ["nothing here is lost", "```\n.\n..\n", "Linux", "We release on Thursdays.", shown])
    expect(printed).toContain(text);
});

test.concurrent("guides/install.md", async (context) => {
  await using desk = await openDesk(context);
  const { read } = desk;
  expect(await read()).toContain("/auth/link?token=");
});

test.concurrent("guides/choose-models.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, read } = desk;
  expect(await read({ typed: { "http://127.0.0.1:8000/v1": model.url } })).toMatch(/Hello\..*budget\.dailyUsd +0 +50/s);
  expect((await api.tasks.list.query({})).items).toMatchObject([{ model: "lab/small" }]);
});

test.concurrent("guides/give-an-agent-tools.md", async (context) => {
  await using desk = await openDesk(context);
  const { read } = desk;
  expect(await read()).toMatch(/Mounted on.*Write the notes for a release.*bash.*allow/s);
});

test.concurrent("guides/review-code-in-ci.md", async (context) => {
  await using desk = await openDesk(context);
  const { read } = desk;
  await using repository = await startRepository({ "login.ts": "broken" });
  await repository.commit("fix-login", { "login.ts": "mended" });
  repository.token = PASTED;
  const typed = { "https://github.com/acme/app.git": repository.url, "github.com": repository.host };
  expect(await read({ typed })).toMatch(/"approve": true.*login\.ts/s);
});

test.concurrent("guides/call-from-a-program.md", async (context) => {
  await using desk = await openDesk(context);
  const { read } = desk;
  expect(await read()).toMatch(/"status":"succeeded".*damaged\n.*whsec_.*"chat\.completion".*Hello\./s);
});

test.concurrent("guides/assistant-in-slack.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, read } = desk;
  using slack = await startSlack();
  await api.config.patch.mutate({ patch: { channels: { slack: { apiRoot: slack.url } } } });
  async function writeToBot(): Promise<string> {
    slack.say("U1", "Say hello.");
    return /\b[A-Z\d]{6,}\b/.exec((await slack.texts("DU1", 1))[0]!)![0];
  }
  const env = { SLACK_BOT_TOKEN: SLACK_TOKENS.botToken, SLACK_APP_TOKEN: SLACK_TOKENS.appToken };
  await read({ env, typed: { "<code>": writeToBot } });
  slack.say("U1", "Say hello.");
  await until(() => slack.sent.some(({ text }) => text.endsWith("Hello.")));
  expect((await api.tasks.list.query({})).items).toMatchObject([{ agentId: "assistant" }]);
});

test.concurrent("guides/schedule-work.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, read } = desk;
  const automations = async () => (await api.automations.list.query({})).items;
  const printed = await read({ typed: { "<automation>": async () => (await automations())[0]!.id } });
  expect(printed).toMatch(/the night was quiet.*\/hooks\/automations\//s);
  await until(async () => (await automations()).some(({ origin }) => origin === "heartbeat"));
});

test.concurrent("guides/set-up-a-team.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, folder, read } = desk;
  expect(await read()).toContain("Saved ZENDESK_TOKEN. Agents: those of its teams.");
  expect(await readFile(join(folder, "ada.jsonl"), "utf8")).toContain("ada@example.com");
  await until(async () => (await api.people.erasures.query({})).items[0]?.status === "done");
});

test.concurrent("guides/evaluate-a-change.md", async (context) => {
  await using desk = await openDesk(context);
  const { folder, read } = desk;
  expect(await read()).toMatch(/better.*more than noise.*never take anything back.*returned for 30 days/s);
  expect(await readFile(join(folder, "evals.xml"), "utf8")).toContain("Order status");
});

test.concurrent("guides/move-from-openclaw.md", async (context) => {
  await using desk = await openDesk(context);
  const { api, gateway, folder, read } = desk;
  const home = join(folder, ".openclaw");
  writeFiles(home, { "openclaw.json": scriptedModels(model.url), "workspace/MEMORY.md": "- Likes tea\n" });
  writeSessions(home, "main", { "agent:main:main": [{ text: "Good morning" }] });
  await read();
  expect(await readFile(join(gateway.workspace("main"), "MEMORY.md"), "utf8")).toContain("Likes tea");
  expect((await api.sessions.history.query({ sessionKey: "agent:main:main" })).items).toHaveLength(2);
});

test.concurrent("guides/run-in-production.md", async (context) => {
  await using desk = await openDesk(context, { privatePostgres: true, env: { MUSTER_SECRET: undefined } });
  const { gateway, folder, read } = desk;
  const rotate = "muster gateway rotate-secret";
  const typed = { [rotate]: () => gateway.kill("SIGTERM").then(() => rotate) };
  expect(await read({ typed, env: { SLACK_BOT_TOKEN: PASTED } })).toMatch(/systemctl --user.*muster_fleet_gateways/s);
  const secretOf = (home: string) => readFile(join(home, "secret.key"), "utf8");
  expect(await secretOf(join(folder, "restored"))).not.toBe(await secretOf(gateway.home));
});

test("every guide has a test here", ({ task }) => {
  const guides = globSync("guides/*.md", { cwd: join(ROOT, "docs") });
  expect(task.file.tasks.map(({ name }) => name)).toEqual(expect.arrayContaining(guides));
});

test("each config in the manual is accepted without a warning", async () => {
  const names = [
    "OPENAI_API_KEY",
    "LAB_KEY",
    "TELEGRAM_TOKEN",
    "DISCORD_TOKEN",
    "MUSTER_SSO_SECRET",
    "NOTIFY_SECRET",
    "HOOK_SECRET",
  ];
  await using gateway = await startGateway({ env: Object.fromEntries(names.map((name) => [name, PASTED])) });
  const { config } = gateway.client.api;
  const { revision: baseRevision } = await config.get.query();
  const blocks = await Promise.all(globSync("**/*.md", { cwd: join(ROOT, "docs") }).map(codeBlocksOf));
  const documents = blocks.flat().flatMap(({ lang, text }) => (lang === "json5" ? [text] : []));
  expect(documents).not.toEqual([]);
  for (const document of documents) {
    const { warnings } = await config.set.mutate({ document, baseRevision, dryRun: true });
    expect.soft({ document, warnings }).toEqual({ document, warnings: [] });
  }
});
