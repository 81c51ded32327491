// A row for each name that the dashboard gives to useForm or useAction. `Use` in world.ts explains the fields.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { order } from "../../support/access.ts";
import { hook } from "../../support/chat/webhook.ts";
import { comeBack } from "../../support/identity-provider.ts";
import { finished, turn, until } from "../../support/index.ts";
import type { Row, Typed, Use, World } from "./world.ts";

type Given = Parameters<Row>[0];

const NEW = "It makes something new.";
const ONE_WAY = "It does one thing, whatever the record holds.";
const READS = "It changes nothing.";

/** An assertion to make later: that what `read` gives has at least what `expected` has. */
const has = (read: () => Promise<unknown>, expected: unknown) => async () =>
  expect({ value: await read() }).toMatchObject({ value: expected });

async function agent({ api, id }: Given) {
  await api.agents.create.mutate({ id });
  const settings = async () => (await api.agents.settings.query({ agentId: id })).settings;
  const listed = async () => (await api.agents.list.query()).items.find((each) => each.id === id);
  return { at: `/agents?id=${id}`, settings, listed };
}

async function provider({ api, id, model }: Given) {
  await api.providers.save.mutate({ id, settings: { baseUrl: model.url, models: [{ id: "small" }] } });
  const listed = async () => (await api.providers.list.query()).items.find((each) => each.id === id);
  return { at: "/agents?view=providers", listed };
}

/** A setting that no other row reads, for the rows that replace the whole config. */
function dailyUsd({ api }: World) {
  const read = async () => ((await api.config.get.query()).document.budget as any)?.dailyUsd;
  const set = (dollars: number) => api.config.patch.mutate({ patch: { budget: { dailyUsd: dollars } } });
  const dollars = 1000 + (Date.now() % 1e6);
  return { read, set, dollars, theirs: { save: () => set(777), shows: "777", kept: has(read, 777) } };
}

async function automation({ api, id }: Given) {
  const settings = {
    name: id,
    agentId: "main",
    message: "Report",
    schedule: { kind: "interval", everySeconds: 86_400 },
  } as const;
  const made = { id: (await api.automations.create.mutate(settings)).id };
  const read = async () => (await api.automations.list.query({})).items.find((each) => each.id === made.id);
  return { at: "/automations", menu: `Actions for ${id}`, made, settings, read };
}

async function device({ api, gateway, id }: Given) {
  const { code } = await api.devices.invite.mutate({});
  const commands = ["camera.snap", "location.get"] as const;
  await gateway.fetch("/v1/device/pair", { key: null, body: { code, name: id, commands } });
  const read = async () => (await api.devices.list.query()).items.find(({ name }) => name === id);
  const made = await api.devices.approve.mutate({ id: (await read())!.id, commands: ["camera.snap"] });
  return { at: "/devices", menu: `Actions for ${id}`, made, read };
}

const keyNamed =
  ({ api, id }: Given) =>
  async () =>
    (await api.keys.list.query()).items.filter(({ name }) => name === id);
const showsSecret = ({ page }: Given) => expect(page.getByRole("group", { name: "new key" })).toContainText("msk_");

async function session({ api }: Given) {
  const { sessionKey } = await api.sessions.create.mutate({ agentId: "main" });
  const read = async () =>
    (await api.sessions.list.query({ search: sessionKey })).items.find((each) => each.sessionKey === sessionKey);
  const tasks = async () => (await api.tasks.list.query({ sessionKey })).items;
  return { at: `/sessions?key=${sessionKey}`, sessionKey, read, tasks };
}

async function failure({ api, gateway, id }: Given) {
  const task = await turn(gateway.client, `agent:main:${id}`, `${id} fail`);
  return { at: `/tasks?id=${task.id}`, id: task.id, read: () => api.tasks.get.query({ id: task.id }) };
}

/** The only sender, so that the page has one button of each kind. */
async function sender({ api, gateway, id }: Given, approved: boolean) {
  for (const each of (await api.senders.list.query()).items) await api.senders.revoke.mutate({ id: each.id });
  const write = () => hook(gateway, { conversation: id, sender: id, text: "Hello" });
  await write();
  const read = async () => (await api.senders.list.query()).items;
  if (approved) await api.senders.approve.mutate({ id: (await read())[0]!.id, owner: false });
  return { at: "/conversations?view=channels", write, read };
}

async function undelivered(given: Given) {
  const { api, gateway, receiver, id } = given;
  const { write } = await sender(given, true);
  await receiver.texts(id);
  receiver.answers.set(id, [{ status: 403 }]);
  const { taskId } = await write();
  await finished(gateway.client, taskId);
  const status = async () => (await api.tasks.get.query({ id: taskId })).deliveryStatus;
  await until(async () => (await status()) === "failed");
  return { task: `/tasks?id=${taskId}`, outbox: "/conversations?view=outbox&status=failed", status };
}

/** The only ones that wait, newest first. */
async function approvals({ api, id }: Given, count: number) {
  const pending = async () => (await api.approvals.list.query({ status: "pending" })).items;
  for (const each of await pending()) await api.approvals.decide.mutate({ id: each.id, decision: "deny" });
  for (let n = 0; n < count; n++) {
    const message = order("bash", { command: `echo ${id} ${n}` });
    await api.sessions.send.mutate({ sessionKey: `agent:guarded:${id}-${n}`, message });
  }
  await until(async () => (await pending()).length === count);
  return pending;
}

function prefix({ api, id }: Given, more: Typed) {
  const command = `echo ${id} *`;
  const rules = async () =>
    (await api.approvals.standing.query()).items.filter(({ subject }) => subject.command === command);
  return {
    type: { ...more, prefix: command, expiresInSeconds: "3600" },
    bad: { prefix: "" },
    theirs: NEW,
    done: has(rules, [{ agentId: "guarded", expiresAt: expect.any(String) }]),
  } satisfies Partial<Use>;
}

const SECRET_GRANT = { hosts: "example.test", agents: "main", usableBy: "keys" };
const secretNamed =
  ({ api, id }: Given) =>
  async () =>
    (await api.secrets.list.query()).items.find(({ name }) => name === id.toUpperCase());

async function secret({ api, id }: Given) {
  const name = id.toUpperCase();
  await api.secrets.set.mutate({ name, value: "the-first-private-value" });
  return { at: "/secrets", name, menu: `Actions for ${name}` };
}

async function tracker({ api, gateway }: Given) {
  await api.mcp.signOut.mutate({ name: "tracker" });
  const redirectUrl = `${gateway.url}/mcp-servers`;
  const answer = async () =>
    comeBack((await api.mcp.beginSignIn.mutate({ name: "tracker", redirectUrl })).url, redirectUrl);
  return { at: "/mcp-servers", answer, signedIn: async () => (await api.mcp.list.query()).items[0]!.signedIn !== null };
}

/** A row for an action on a task whose result could not be delivered. */
function delivery(page: "task" | "outbox", becomes: string): Row {
  return async (given) => {
    const made = await undelivered(given);
    return { at: made[page], done: has(made.status, becomes) };
  };
}

function textFile(
  read: () => Promise<{ text: string | null; revision: string | null }>,
  write: (text: string, baseRevision: string | null) => Promise<unknown>,
) {
  return {
    type: { text: "Mine.\n" },
    bad: { text: "a\0b" },
    theirs: {
      save: async () => write("Theirs.\n", (await read()).revision),
      shows: /-Theirs.*\+Mine/,
      kept: has(read, { text: "Theirs.\n" }),
    },
    done: has(read, { text: "Mine.\n" }),
  } satisfies Partial<Use>;
}

export const ROWS: Record<string, Row> = {
  "auth.signIn": async ({ page, gateway }) => ({
    at: "/fleet",
    signedOut: true,
    type: { key: gateway.adminKey },
    bad: { key: " " },
    theirs: READS,
    done: () => expect(page.getByRole("navigation", { name: "Main" })).toBeVisible(),
  }),
  "auth.signOut": async ({ page }) => ({
    at: "/fleet",
    press: page.getByRole("button", { name: "Sign out" }),
    done: () => expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible(),
  }),
  "device.pair": async ({ api, id }) => ({
    at: "/device",
    signedOut: true,
    unstored: true,
    type: { code: (await api.devices.invite.mutate({})).code, name: id },
    bad: { code: "x".repeat(101) },
    theirs: NEW,
    done: has(async () => (await api.devices.list.query()).items.filter(({ name }) => name === id).length, 1),
  }),

  "agent.create": async ({ api, id }) => ({
    at: "/agents",
    via: ["New agent"],
    type: { id, name: "Research", model: "local/large" },
    bad: { id: "two words" },
    theirs: NEW,
    done: has(() => api.agents.settings.query({ agentId: id }), {
      settings: { name: "Research", model: "local/large" },
    }),
  }),
  async "agent.settings"(given) {
    const { at, settings } = await agent(given);
    const workspace = given.gateway.workspace(`${given.id}-other`);
    const budget = { dailyUsd: 1.5, dailyTokens: 2, taskUsd: 3, taskTokens: 4 };
    const sandbox = { mode: "non-main", scope: "agent", workspaceAccess: "ro" };
    return {
      at,
      type: {
        name: "Mine",
        workspace,
        skills: "plot",
        allowAgents: "main",
        primary: "local/a",
        fallbacks: "local/b",
        thinkingLevel: "high",
        profile: "coding",
        alsoAllow: "browser",
        allow: "read",
        deny: "bash",
        ask: "always",
        visibility: "self",
        ...sandbox,
        image: "debian",
        allowedHosts: "example.test",
        ...Object.fromEntries(Object.entries(budget).map(([name, amount]) => [name, String(amount)])),
      },
      bad: { fallbacks: "small" },
      theirs: {
        save: () => given.api.agents.update.mutate({ id: given.id, settings: { tools: { deny: ["write"] } } }),
        shows: /Deny.*write.*bash/,
        kept: has(settings, { tools: { deny: ["write"] } }),
      },
      done: has(settings, {
        name: "Mine",
        workspace,
        skills: ["plot"],
        subagents: { allowAgents: ["main"] },
        thinkingLevel: "high",
        model: { primary: "local/a", fallbacks: ["local/b"] },
        tools: {
          profile: "coding",
          alsoAllow: ["browser"],
          allow: ["read"],
          deny: ["bash"],
          exec: { ask: "always", allowedHosts: ["example.test"] },
          sessions: { visibility: "self" },
        },
        sandbox: { ...sandbox, docker: { image: "debian" } },
        budget,
      }),
    };
  },
  async "agent.remove"(given) {
    const { at, listed } = await agent(given);
    return { at, via: ["Agent actions", "Remove…"], theirs: ONE_WAY, done: has(listed, undefined) };
  },
  async "agent.makeDefault"(given) {
    const { at, listed } = await agent(given);
    return {
      at,
      via: ["Agent actions"],
      press: given.page.getByRole("menuitem", { name: "Make it the default" }),
      async done() {
        expect(await listed()).toMatchObject({ isDefault: true });
        await given.api.agents.update.mutate({ id: "main", settings: { default: true } });
      },
    };
  },
  async "agent.file"(given) {
    const { api, id: agentId } = given;
    return {
      at: `${(await agent(given)).at}&view=files`,
      ...textFile(
        async () => (await api.agents.files.query({ agentId })).items[0]!,
        (text, baseRevision) => api.agents.writeFile.mutate({ agentId, name: "AGENTS.md", text, baseRevision }),
      ),
    };
  },
  "skill.create": async ({ api, id }) => ({
    at: "/agents?id=main&view=skills",
    via: ["Add a skill"],
    type: { name: id, description: 'Plots: "any" data', text: "Draw it." },
    bad: { name: "../up" },
    theirs: NEW,
    async done() {
      const { items } = await api.skills.list.query({ agentId: "main" });
      const path = `skills/${id}/SKILL.md`;
      expect(items).toContainEqual({ name: id, description: 'Plots: "any" data', path });
      expect((await api.skills.read.query({ agentId: "main", path })).text).toContain("Draw it.");
    },
  }),
  async "skill.edit"({ api, id }) {
    const skill = { agentId: "main", path: `skills/${id}/SKILL.md` };
    const write = (text: string, baseRevision: string | null) =>
      api.skills.write.mutate({ ...skill, text, baseRevision });
    await write("First.\n", null);
    return {
      at: "/agents?id=main&view=skills",
      via: [`Edit ${id}`],
      ...textFile(() => api.skills.read.query(skill), write),
    };
  },

  async "provider.save"(given) {
    const { api, model, id } = given;
    const { at, listed } = await provider(given);
    const baseUrl = `${model.url}/mine`;
    return {
      at,
      via: [`Test or edit ${id}`],
      type: {
        baseUrl,
        apiKey: `${id}-private-key`,
        model: "large",
        images: "true",
        thinking: "false",
        asDefault: true,
      },
      bad: { model: "m".repeat(201) },
      theirs: {
        save: () => api.providers.save.mutate({ id, settings: { baseUrl: `${model.url}/theirs` } }),
        shows: /theirs.*mine/,
        kept: has(listed, { baseUrl: `${model.url}/theirs` }),
      },
      async done() {
        expect(await listed()).toMatchObject({
          baseUrl,
          listed: [{ id: "large", images: true, thinking: false }, { id: "small" }],
        });
        expect((await api.config.get.query()).document).toMatchObject({
          models: { providers: { [id]: { apiKey: "[redacted]" } } },
          agents: { defaults: { model: { primary: `${id}/large` } } },
        });
        await api.config.patch.mutate({ patch: { agents: { defaults: { model: { primary: "local/small" } } } } });
      },
    };
  },
  "provider.test": async ({ page }) => ({
    at: "/agents?view=providers",
    via: ["Test or edit local"],
    done: () => expect(page.getByText("Connected. small answered")).toBeVisible(),
  }),
  async "provider.remove"(given) {
    const { at, listed } = await provider(given);
    return { at, via: [`Remove ${given.id}`], theirs: ONE_WAY, done: has(listed, undefined) };
  },

  async "config.edit"(given) {
    const { read, dollars, theirs } = dailyUsd(given);
    const document = { ...(await given.api.config.get.query()).document, budget: { dailyUsd: dollars } };
    const type = { document: JSON.stringify(document, null, 2) };
    return {
      at: "/config",
      unstored: true,
      type,
      bad: { document: '{budget: {dailyUsd: "a lot"}}' },
      theirs,
      done: has(read, dollars),
    };
  },
  "config.preview": async ({ page }) => ({
    at: "/config?view=import",
    unstored: true,
    type: { text: '{agents: {list: [{id: "ops", workspace: "work"}]}}', directory: "/srv/moved" },
    bad: { directory: "relative" },
    preview: true,
    theirs: READS,
    done: () => expect(page.getByRole("region", { name: "Taken" })).toContainText("ops"),
  }),
  async "config.import"(given) {
    const { read, dollars, theirs } = dailyUsd(given);
    const text = JSON.stringify({ ...given.config, budget: { dailyUsd: dollars } });
    return {
      at: "/config?view=import",
      via: [() => given.page.getByLabel("OpenClaw config").fill(text), "Preview"],
      theirs,
      done: has(read, dollars),
    };
  },
  async "config.rollback"(given) {
    const { read, set, dollars, theirs } = dailyUsd(given);
    const { revision } = await set(dollars);
    const latest = (await set(dollars + 1)).revision;
    const { page } = given;
    const via = [
      () => page.getByText(`revision ${latest}`, { exact: true }).waitFor(),
      () => page.locator(`a[href$="revision=${revision}"]`).click(),
    ];
    return { at: "/config?view=revisions", via, theirs, done: has(read, dollars) };
  },

  async "automation.save"(given) {
    const { api, id } = given;
    const { at, menu, made, settings, read } = await automation(given);
    const place = { agentId: "guarded", channel: "webhook", account: "ops", kind: "direct", peerId: id } as const;
    await sender(given, true);
    const { conversationRef } = await api.conversations.open.mutate(place);
    const texts = {
      name: `${id} mine`,
      agentId: "guarded",
      message: "Mine",
      conversationRef,
      sessionKey: `agent:guarded:${id}`,
    };
    const schedule = { kind: "cron", expression: "0 7 1 1 *", timeZone: "Europe/Oslo" };
    return {
      at,
      via: [menu, "Edit…"],
      type: { ...texts, ...schedule, timeoutSeconds: "90", catchUp: false },
      bad: { expression: "daily" },
      theirs: {
        save: () => api.automations.update.mutate({ ...settings, ...made, message: "Theirs" }),
        shows: /Message.*Theirs.*Mine/,
        kept: has(read, { message: "Theirs" }),
      },
      done: has(read, { ...texts, schedule, timeoutSeconds: 90, catchUp: false }),
    };
  },
  async "automation.run"(given) {
    const { at, menu, made } = await automation(given);
    const press = given.page.getByRole("menuitem", { name: "Run now" });
    return {
      at,
      via: [menu],
      press,
      done: has(() => given.api.automations.history.query(made), { items: [{ manual: true }] }),
    };
  },
  async "automation.pause"(given) {
    const { at, menu, read } = await automation(given);
    return {
      at,
      via: [menu],
      press: given.page.getByRole("menuitem", { name: "Pause" }),
      done: has(read, { state: "paused" }),
    };
  },
  async "automation.resume"(given) {
    const { at, menu, made, read } = await automation(given);
    await given.api.automations.pause.mutate(made);
    return {
      at,
      via: [menu],
      press: given.page.getByRole("menuitem", { name: "Resume" }),
      done: has(read, { state: "active" }),
    };
  },
  async "automation.remove"(given) {
    const { at, menu, read } = await automation(given);
    return { at, via: [menu, "Delete…"], theirs: ONE_WAY, done: has(read, undefined) };
  },

  "device.invite": async ({ page }) => ({
    at: "/devices",
    done: () => expect(page.getByRole("img", { name: "QR code" })).toBeVisible(),
  }),
  async "device.grant"(given) {
    const { at, menu, made, read } = await device(given);
    const others = (await given.api.agents.list.query()).items.map(({ id }) => [`agent ${id}`, id === "guarded"]);
    return {
      at,
      via: [menu, "Change grants…"],
      type: { "command camera snap": true, "command location get": true, forAll: false, ...Object.fromEntries(others) },
      theirs: {
        save: () => given.api.devices.grant.mutate({ id: made.id, commands: [] }),
        shows: /Saved now.*off/,
        merged: { "command camera snap": false },
        kept: has(read, { commands: expect.not.arrayContaining(["camera.snap"]) }),
      },
      done: has(read, { commands: expect.arrayContaining(["location.get"]), agents: ["guarded"] }),
    };
  },
  async "device.revoke"(given) {
    const { at, menu, read } = await device(given);
    return { at, via: [menu, "Revoke…"], theirs: ONE_WAY, done: has(read, undefined) };
  },

  "key.create": async (given) => ({
    at: "/keys",
    via: ["New key"],
    type: { name: given.id, role: "operator", agents: "main", tools: "read, bash", days: "7", hostExec: true },
    bad: { agents: "nobody" },
    theirs: NEW,
    async done() {
      const limits = { agents: ["main"], tools: ["read", "bash"], hostExec: true, expiresAt: expect.any(String) };
      await has(keyNamed(given), [{ role: "operator", ...limits }])();
      await showsSecret(given);
    },
  }),
  async "key.rotate"(given) {
    const { api, gateway, id } = given;
    const old = await api.keys.create.mutate({ name: id, role: "viewer" });
    const works = async (key: string) => (await gateway.fetch("/trpc/system.info", { key })).ok;
    let theirs = "";
    return {
      at: "/keys",
      via: [`Actions for ${id}`, "Rotate…"],
      type: { graceSeconds: "3600" },
      bad: "It has only a list to choose from.",
      theirs: {
        save: async () => (theirs = (await api.keys.rotate.mutate({ id: old.id })).key),
        shows: "Someone else has just rotated",
        final: true,
        kept: async () => expect(theirs).toContain((await keyNamed(given)())[0]!.prefix),
      },
      async done() {
        await showsSecret(given);
        expect(await works(old.key)).toBe(true);
      },
    };
  },
  async "key.revoke"(given) {
    const { api, gateway, id } = given;
    const { key } = await api.keys.create.mutate({ name: `${id} issuer`, role: "admin" });
    await gateway.fetch("/trpc/keys.create", { key, body: { name: id, role: "viewer" } });
    return {
      at: "/keys",
      via: [`Actions for ${id} issuer`, "Revoke…"],
      type: { keepIssued: true },
      theirs: ONE_WAY,
      async done() {
        expect((await api.keys.list.query()).items.find(({ name }) => name === `${id} issuer`)?.revokedAt).toBeTruthy();
        await has(keyNamed(given), [{ revokedAt: null }])();
      },
    };
  },

  async "approval.decide"(given) {
    const pending = await approvals(given, 2);
    return { at: "/approvals", done: has(async () => (await pending()).length, 1) };
  },
  async "approval.allowSimilar"(given) {
    await approvals(given, 1);
    return { at: "/approvals", via: ["Allow similar…"], ...prefix(given, {}) };
  },
  "approval.allowPrefix": async (given) => ({
    at: "/approvals?view=standing",
    via: [() => given.page.getByRole("main").getByRole("button", { name: "Allow" }).click()],
    ...prefix(given, { agentId: "guarded" }),
  }),
  async "approval.forget"(given) {
    const { approvals: api } = given.api;
    for (const { id } of await (await approvals(given, 2))()) await api.decide.mutate({ id, decision: "allow-always" });
    const count = async () => (await api.standing.query()).items.length;
    return { at: "/approvals?view=standing", done: has(count, (await count()) - 1) };
  },

  async "host.allow"(given) {
    const { api, gateway, model, id } = given;
    await api.agents.create.mutate({ id, settings: { tools: { exec: { ask: "elevated" } } } });
    await turn(gateway.client, `agent:${id}:main`, order("bash", { command: `curl -s ${model.url}` }));
    const reach = () => api.network.reach.query({ agentId: id });
    return { at: "/approvals?view=blocked", done: has(reach, { approvedHosts: [{}] }) };
  },
  async "host.forget"(given) {
    const { api, id: agentId } = given;
    const { at } = await agent(given);
    for (const host of ["one.test:443", "two.test:443"]) await api.network.allow.mutate({ agentId, host });
    return { at: `${at}&view=reach`, done: has(() => api.network.reach.query({ agentId }), { approvedHosts: [{}] }) };
  },
  "secret.create": async (given) => ({
    at: "/secrets",
    via: ["New secret"],
    type: { name: given.id.toUpperCase(), value: `${given.id}-private-value`, ...SECRET_GRANT },
    bad: { name: "two words" },
    theirs: NEW,
    done: has(secretNamed(given), { hosts: ["example.test"], agents: ["main"], usableBy: "keys" }),
  }),
  async "secret.edit"(given) {
    const { at, name, menu } = await secret(given);
    const read = secretNamed(given);
    let theirs: unknown;
    return {
      at,
      via: [menu, "Edit…"],
      type: { value: `${given.id}-private-value`, ...SECRET_GRANT },
      bad: { agents: "not/an/agent" },
      theirs: {
        async save() {
          await given.api.secrets.set.mutate({ name, value: "their-private-value" });
          theirs = await read();
        },
        shows: "The one that you typed",
        kept: async () => expect(await read()).toEqual(theirs),
      },
      done: has(read, { hosts: ["example.test"], agents: ["main"], usableBy: "keys" }),
    };
  },
  async "secret.delete"(given) {
    const { at, menu } = await secret(given);
    return { at, via: [menu, "Delete…"], theirs: ONE_WAY, done: has(secretNamed(given), undefined) };
  },

  "tool.call": async ({ gateway, id }) => ({
    at: "/tools?tool=write",
    unstored: true,
    type: { "parameter 0": `${id}.txt`, "parameter 1": "Mine", "parameter 2": "utf-16le" },
    bad: { "parameter 0": "" },
    theirs: NEW,
    done: has(() => readFile(join(gateway.workspace("main"), `${id}.txt`), "utf16le"), expect.stringContaining("Mine")),
  }),
  async "mcp.beginSignIn"(given) {
    let asked = 0;
    // An answer with no content leaves the page where it is.
    await given.page.route(/code_challenge/, (route) => (asked++, route.fulfill({ status: 204 })), { times: 1 });
    return { at: (await tracker(given)).at, done: async () => expect(asked).toBe(1) };
  },
  async "mcp.finishSignIn"(given) {
    const { at, answer, signedIn } = await tracker(given);
    return { at: `${at}?${new URLSearchParams(await answer())}`, press: null, done: has(signedIn, true) };
  },
  async "mcp.signOut"(given) {
    const { at, answer, signedIn } = await tracker(given);
    await given.api.mcp.finishSignIn.mutate((await answer()) as any);
    return { at, done: has(signedIn, false) };
  },

  async "sender.makeGuest"(given) {
    const { at, read } = await sender(given, false);
    return { at, done: has(read, [{ owner: false, approvedBy: expect.any(String) }]) };
  },
  async "sender.deny"(given) {
    const { at, read } = await sender(given, false);
    return { at, done: has(read, []) };
  },
  async "sender.makeOwner"(given) {
    const { at, read } = await sender(given, true);
    return { at, via: ["Make owner"], theirs: ONE_WAY, done: has(read, [{ owner: true }]) };
  },
  async "sender.revoke"(given) {
    const { at, read } = await sender(given, true);
    return { at, via: ["Revoke"], theirs: ONE_WAY, done: has(read, []) };
  },
  "outbox.redeliver": delivery("outbox", "delivered"),
  "outbox.dismiss": delivery("outbox", "dismissed"),
  "task.redeliver": delivery("task", "delivered"),
  "task.dismiss": delivery("task", "dismissed"),

  async "task.cancel"({ api, id }) {
    const { taskId } = await api.sessions.send.mutate({ sessionKey: `agent:main:${id}`, message: "hang" });
    return { at: `/tasks?id=${taskId}`, done: has(() => api.tasks.get.query({ id: taskId }), { status: "cancelled" }) };
  },
  async "task.retry"(given) {
    const { at, read } = await failure(given);
    return { at, done: has(read, { retriedAs: expect.any(String) }) };
  },
  async "task.dismissFailure"(given) {
    const { at, read } = await failure(given);
    return { at, done: has(read, { failureDismissedBy: expect.any(String) }) };
  },
  async "task.restoreFailure"(given) {
    const { at, id, read } = await failure(given);
    await given.api.ledger.dismissFailure.mutate({ id });
    return { at, done: has(async () => (await read()).failureDismissedBy, undefined) };
  },
  async "tasks.bulk"(given) {
    const { read } = await failure(given);
    return {
      at: `/tasks?sessionKey=agent:main:${given.id}`,
      via: ["Retry matching"],
      theirs: "It acts on the tasks that it counted.",
      async done() {
        await has(read, { retriedAs: expect.any(String) })();
        await expect(given.page.getByText("Retried 1 task.")).toBeVisible();
      },
    };
  },

  "session.create": async ({ api, id }) => ({
    at: "/sessions",
    via: ["New session"],
    type: { label: id, agentId: "guarded", incognito: true },
    bad: "Its one text box takes any text.",
    theirs: NEW,
    done: has(
      async () => (await api.sessions.list.query({})).items.filter(({ label }) => label === id),
      [{ agentId: "guarded", incognito: true }],
    ),
  }),
  async "session.edit"(given) {
    const { at, sessionKey, read } = await session(given);
    const type = { label: "Mine", ownerId: "support" };
    return {
      at,
      via: ["Session actions", "Edit details…"],
      type,
      bad: "Its text boxes take any text.",
      theirs: {
        save: () => given.api.sessions.patch.mutate({ sessionKey, label: "Theirs" }),
        shows: /Theirs.*Mine/,
        kept: has(read, { label: "Theirs" }),
      },
      done: has(read, type),
    };
  },
  async "session.model"(given) {
    const { at, read } = await session(given);
    return {
      at,
      via: [() => given.page.getByLabel("Session model").selectOption("Another model…")],
      type: { model: "local/large" },
      bad: { model: "nowhere" },
      theirs: ONE_WAY,
      done: has(read, { model: "local/large" }),
    };
  },
  async "session.patch"(given) {
    const { at, read } = await session(given);
    return {
      at,
      via: ["Session actions"],
      press: given.page.getByRole("menuitem", { name: "Pin" }),
      done: has(read, { pinned: true }),
    };
  },
  async "session.reset"(given) {
    const { at, sessionKey } = await session(given);
    await turn(given.gateway.client, sessionKey, "Remember this");
    const history = async () => JSON.stringify(await given.api.sessions.history.query({ sessionKey }));
    return {
      at,
      via: ["Session actions", "Reset…"],
      theirs: ONE_WAY,
      done: has(history, expect.not.stringContaining("Remember this")),
    };
  },
  async "session.spawn"(given) {
    const { at } = await session(given);
    const { api, id } = given;
    return {
      at,
      via: ["Session actions", "Start a sub-agent…"],
      type: { message: `Look into ${id}`, agentId: "guarded", label: id },
      bad: { message: " " },
      theirs: NEW,
      async done() {
        const children = (await api.sessions.list.query({})).items.filter(({ label }) => label === id);
        expect(children).toMatchObject([{ agentId: "guarded" }]);
        expect(JSON.stringify(await api.sessions.history.query({ sessionKey: children[0]!.sessionKey }))).toContain(
          `Look into ${id}`,
        );
      },
    };
  },
  async "session.visibility"(given) {
    const [{ at }, other] = [await session(given), await session(given)];
    return {
      at,
      via: ["Session actions", "Explain visibility…"],
      type: { sessionKey: other.sessionKey, targetSessionKey: other.sessionKey },
      bad: { targetSessionKey: "k".repeat(300) },
      preview: true,
      theirs: READS,
      done: () => expect(given.page.getByText("Visible at scope")).toBeVisible(),
    };
  },
  async "chat.send"(given) {
    const { page } = given;
    const { at, tasks } = await session(given);
    return {
      at,
      via: [() => page.getByRole("textbox", { name: "Message" }).fill("Hello")],
      press: page.getByRole("button", { name: "Send", exact: true }),
      done: has(tasks, [{ status: "succeeded" }]),
    };
  },
  async "chat.stop"(given) {
    const { page, api } = given;
    const { at, sessionKey, tasks } = await session(given);
    await api.sessions.send.mutate({ sessionKey, message: "hang" });
    await api.sessions.send.mutate({ sessionKey, message: "Then this" });
    return {
      at,
      press: page.getByRole("button", { name: "Stop", exact: true }),
      done: has(tasks, [{ status: "succeeded" }, { status: "cancelled" }]),
    };
  },
};
