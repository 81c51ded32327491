import { expect } from "@playwright/test";
import { agent, has, NEW, ONE_WAY, textFile } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function provider({ api, id, model }: Given) {
  await api.providers.save.mutate({ id, settings: { baseUrl: model.url, models: [{ id: "small" }] } });
  const listed = async () => (await api.providers.list.query()).items.find((each) => each.id === id);
  return { at: "/agents?view=providers", listed };
}

export const rows: Rows = {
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
    const budget = { dailyUsd: 1.5, dailyTokens: 2, monthlyUsd: 5, monthlyTokens: 6, taskUsd: 3, taskTokens: 4 };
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
};
