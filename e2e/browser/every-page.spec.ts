// What holds for every page, each of its tabs and the panels that its rows open, at desktop and at phone width.
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { TEAM_ROLES } from "@muster/protocol";
import { expect } from "@playwright/test";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, finished, type Gateway, type Script, turn, until } from "../support/index.ts";
import { addPerson } from "../support/people.ts";
import { follow, settle, signIn, test } from "./fixtures.ts";

/** For each page, something of the seeded data that it must show. A new page needs a row, and data in `seed`. */
const SHOWS: Record<string, string> = {
  "/": "The automation “Morning report” has stopped",
  "/account": "You are signed in with a key",
  "/agents": "helper",
  "/approvals": "for user-42 on webhook ops",
  "/audit": "bash echo allowedAlways allowed by admin.",
  "/automations": "Morning report",
  "/config": "Revisions",
  "/conversations": "1 message could not be delivered",
  "/device": "Pair",
  "/devices": "Kitchen tablet",
  "/evals": "regressions",
  "/fleet": "It held 1 run",
  "/join": "This link is not whole",
  "/keys": "leaver",
  "/login": "You are signed in with a key",
  "/mcp-servers": "MCP",
  "/memory": "Reports go out on Fridays.",
  "/notifications": "Notifications",
  "/people": "ada@example.test",
  "/secrets": "DEPLOY_TOKEN",
  "/sessions": "Delegate the count",
  "/skills": "tides",
  "/tasks": "Fail at once",
  "/teams": "Support",
  "/tools": "Console",
  "/usage": "Most expensive task trees",
};

/** A link that was cut short or mistyped. */
const BAD_QUERY = `agentId=no+such!&since=never&keyId=${"k".repeat(101)}&search=${"s".repeat(201)}&key=%01`;
const UUID = /[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{12}/i;
const VALIDATOR =
  /Too (small|big): |Invalid (input|option|string|ISO|key|Date)|expected (string|number|array|object|one of)\b|Unrecognized key|\[object Object\]|\bundefined\b|\bNaN\b/;
const LONG = "a_word_with_no_break_in_it_".repeat(8);

const script: Script = ({ lastUser, lastToolResult }) => {
  if (lastToolResult !== undefined) return "Done.";
  if (lastUser.includes("Fail at once")) return { status: 400, text: `refused ${LONG}` };
  if (lastUser.includes("Work on")) return { text: "Working", hang: true };
  if (lastUser.includes("Run it")) return { calls: [{ name: "bash", args: { command: "echo allowed" } }] };
  if (lastUser.includes("Search")) return { calls: [{ name: "grep", args: { pattern: LONG } }] };
  const message = /^Delegate (.*)/.exec(lastUser)?.[1]?.replace("the crawl", "Work on the crawl");
  return message ? { calls: [{ name: "sessions_spawn", args: { message, agentId: "helper" } }] } : `Yes. ${LONG}`;
};

/** Gives every page something that has an id. Returns the addresses that no first row leads to. */
async function seed(gateway: Gateway): Promise<string[]> {
  const { api } = gateway.client;
  const open = async (agentId: string) => (await api.sessions.create.mutate({ agentId })).sessionKey;
  const send = async (agentId: string, message: string) =>
    (await api.sessions.send.mutate({ sessionKey: await open(agentId), message })).taskId;
  const pending = () => until(async () => (await api.approvals.list.query({ status: "pending" })).items[0]);
  const running = (search: string) =>
    until(async () => (await api.tasks.list.query({ search, status: "running" })).items[0]);

  await send("main", "Work on through a crash");
  await running("crash");
  await gateway.kill();
  await gateway.restart();

  const leaver = await api.keys.create.mutate({ name: "leaver", role: "operator", hostExec: true });
  const theirs = gateway.clientFor(leaver.key);
  const allowed = await theirs.api.sessions.send.mutate({
    sessionKey: await open("main"),
    message: "Run it",
  });
  await api.approvals.decide.mutate({ id: (await pending()).id, decision: "allow-always" });
  await finished(gateway.client, allowed.taskId);
  await turn(theirs, await open("main"), "Run it");

  await finished(
    gateway.client,
    (await hook(gateway, { conversation: "ticket", sender: "user-42", text: "Hi" })).taskId,
  );
  await until(async () => (await api.outbox.problems.query()).items.length > 0);
  const [conversation] = (await api.conversations.list.query({})).items;
  const automation = await theirs.api.automations.create.mutate({
    name: "Morning report",
    message: "Report",
    schedule: { kind: "interval", everySeconds: 3600 },
    conversationRef: conversation!.conversationRef,
  });
  await finished(gateway.client, (await api.automations.run.mutate({ id: automation.id })).taskId);
  await api.keys.revoke.mutate({ id: leaver.id });

  const crawl = await send("main", "Delegate the crawl");
  const child = await running("work crawl");
  await api.tasks.cancel.mutate({ id: crawl });
  const parent = await turn(gateway.client, await open("main"), "Delegate the count");
  const failed = await turn(gateway.client, await open("helper"), `Fail at once ${LONG}`);
  await hook(gateway, { conversation: "ticket", sender: "user-42", text: "Search for it" });
  await pending();

  const { code } = await api.devices.invite.mutate();
  await gateway.fetch("/v1/device/pair", {
    key: null,
    body: { code, name: "Kitchen tablet", commands: ["camera.snap"] },
  });
  const folder = { path: "tides", files: [{ path: "SKILL.md", data: btoa("Reads the harbour's tide tables.") }] };
  await api.skills.install.mutate({ folder, digest: (await api.skills.preview.mutate({ folder })).preview!.digest });
  await api.memory.add.mutate({ agentId: "main", text: "Reports go out on Fridays." });
  await api.secrets.set.mutate({
    name: "DEPLOY_TOKEN",
    value: "a secret value",
    hosts: ["127.0.0.1:1"],
    agents: ["main"],
  });
  const team = await api.teams.create.mutate({ name: "Support", agents: ["main"] });
  await api.people.create.mutate({
    name: "Ada",
    email: "ada@example.test",
    teams: [{ teamId: team.id, role: "member" }],
  });
  await api.feedback.give.mutate({ taskId: failed.id, rating: "bad", note: LONG });
  await api.evals.addCase.mutate({ taskId: failed.id, expect: { contains: LONG } });
  const compared = { agentId: "helper", set: "regressions", baseline: "current" };
  const run = await api.evals.start.mutate({ ...compared, candidate: { files: { "AGENTS.md": LONG } } });
  await gateway.client.waitForEvaluation(run.id);
  return [
    "/agents?id=main",
    "/evals?agentId=helper&set=regressions",
    `/evals?run=${run.id}`,
    ...[parent, child, failed].flatMap(({ id, sessionKey }) => [`/tasks?id=${id}`, `/sessions?key=${sessionKey}`]),
    `/tasks?treeId=${parent.id}&sessionKey=${parent.sessionKey}`,
    `/audit?taskId=${allowed.taskId}&principal=key:${leaver.id}`,
  ];
}

/** Runs in the page. A block of exact text, such as a call's arguments, may hold ids and may scroll. */
function look(): { texts: string[]; wide: string[]; tall: boolean } {
  const shown = [...document.body.querySelectorAll("*")].filter(
    (each) => !each.closest("pre, textarea, .cm-editor") && (each.closest("select") ?? each).checkVisibility(),
  );
  const ownText = (each: Element): string =>
    each instanceof HTMLInputElement
      ? each.type === "text"
        ? each.value
        : ""
      : [...each.childNodes].map((node) => (node instanceof Text ? node.data : "")).join("");
  const scrolls = (each: Element): boolean => /auto|scroll/.test(getComputedStyle(each).overflowX);
  const sidebar = document.querySelector("aside");
  return {
    tall: !!sidebar && sidebar.scrollHeight > sidebar.clientHeight,
    texts: shown.map(ownText),
    wide: [document.documentElement, ...shown.filter(scrolls)]
      .filter((each) => each.scrollWidth > each.clientWidth + 1)
      .map((each) => `${each.scrollWidth} in ${each.clientWidth}: ${each.textContent.slice(0, 60)}`),
  };
}

test("every page has a row", () => {
  const files = readdirSync(join(import.meta.dirname, "../../apps/dashboard/app"), {
    recursive: true,
    encoding: "utf8",
  });
  const paths = files.filter((file) => file.endsWith("page.tsx")).map((file) => join("/", dirname(file)));
  expect(Object.keys(SHOWS).toSorted()).toEqual(paths.toSorted());
});

test("no page shows a bare id or a validator's words, or scrolls sideways", async ({ page, managed, fleet }) => {
  test.slow();
  const { gateway } = managed;
  using receiver = await startReceiver();
  receiver.answers.set("ticket", [{ status: 403 }]);
  fleet.script(script);
  const ops = { secret: HOOK_SECRET, url: receiver.url, allowFrom: ["user-42"] };
  await managed.configure(
    configFor(
      { url: fleet.modelUrl },
      {
        channels: { webhook: { accounts: { ops } } },
        tools: { ask: ["bash", "grep"] },
        agents: { list: [{ id: "main", default: true, subagents: { allowAgents: ["helper"] } }, { id: "helper" }] },
      },
    ),
  );
  const details = await seed(gateway);
  await page.emulateMedia({ reducedMotion: "reduce" });
  await signIn(page, `${gateway.url}/fleet`, gateway.adminKey);

  const faults = new Set<string>();
  async function check(name: string): Promise<void> {
    for (const width of [375, 1280]) {
      await page.setViewportSize({ width, height: 720 });
      await settle(page);
      const { texts, wide, tall } = await page.evaluate(look);
      if (tall) faults.add(`${name}: the sidebar does not fit`);
      const bad = texts.filter((text) => UUID.test(text) || VALIDATOR.test(text));
      for (const fault of [...bad, ...wide]) faults.add(`${name} at ${width}: ${fault.slice(0, 200)}`);
      if (!process.env.PICTURES) continue;
      await page.screenshot({
        path: test.info().outputPath(`${name.replaceAll(/\W+/g, "-").slice(0, 60)}-${width}.png`),
      });
    }
  }

  async function checkWithPanel(name: string): Promise<void> {
    await check(name);
    const opener = page.locator("main tbody tr").first().locator("td :is(a, button).truncate").first();
    if ((await page.getByRole("dialog").count()) > 0 || (await opener.count()) === 0) return;
    const address = page.url();
    await opener.click();
    await expect.poll(async () => page.url() !== address || page.getByRole("dialog").isVisible()).toBe(true);
    await check(`${name}, first row`);
    await follow(page, address.replace(gateway.url, ""));
    await settle(page);
  }

  for (const address of [...Object.keys(SHOWS), ...details]) {
    await follow(page, address);
    if (SHOWS[address]) await expect.soft(page.locator("main"), address).toContainText(SHOWS[address]);
    await settle(page);
    const tabs = page.getByRole("navigation", { name: "Views" }).getByRole("link");
    const [, ...others] = await tabs.allInnerTexts();
    await checkWithPanel(address);
    for (const name of others) {
      await tabs.getByText(name, { exact: true }).click();
      await expect(tabs.getByText(name, { exact: true })).toHaveAttribute("aria-current", "true");
      await checkWithPanel(`${address}, ${name}`);
    }
  }
  for (const path of Object.keys(SHOWS)) {
    await page.goto(`${gateway.url}${path}?${BAD_QUERY}`);
    await check(`${path}, bad link`);
  }

  // A person with fewer rights is offered only pages that work for them.
  const [team] = (await gateway.client.api.teams.list.query()).items;
  for (const role of TEAM_ROLES) {
    await page.context().clearCookies();
    await signIn(page, `${gateway.url}/sessions`, (await addPerson(gateway, role, [team!, role])).key);
    await settle(page);
    const links = page.getByRole("navigation", { name: "Main" }).getByRole("link", { includeHidden: true });
    const paths = await links.evaluateAll((all) => all.map((link) => link.getAttribute("href")!));
    expect(paths).toContain("/tasks");
    for (const path of paths) {
      await follow(page, path);
      await checkWithPanel(`${path} for a person who is ${role}`);
      await expect.soft(page.getByRole("main").getByRole("button", { name: "Try again" }), path).toHaveCount(0);
    }
  }
  expect([...faults]).toEqual([]);
});
