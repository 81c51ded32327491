import { type Config, type Gateway, startGateway, startModel } from "../e2e/support/index.ts";
import { demoScript, type Story } from "./script.ts";
import { seed } from "./seed.ts";
import { startStatusPage } from "./status-page.ts";
import { playWeek } from "./week.ts";

const MODELS = [
  { id: "small", contextWindow: 200_000, maxTokens: 4000, cost: { input: 1, output: 5 } },
  { id: "large", contextWindow: 1_000_000, maxTokens: 16_000, cost: { input: 5, output: 25 } },
];
const AGENTS = [
  { id: "main", name: "Coordinator (scripted demo)", default: true, subagents: { allowAgents: ["research"] } },
  { id: "research", name: "Research (scripted demo)", model: { primary: "scripted/large" } },
  { id: "deployer", name: "Deployer (scripted demo)", tools: { exec: { ask: "on-miss" } } },
];

export interface Demo extends AsyncDisposable {
  gateway: Gateway;
  /** Gives the fleet its history, and returns a link that signs in a member of its team. */
  fill(): Promise<string>;
}

export function scriptedModels(baseUrl: string): Config {
  return {
    models: { providers: { scripted: { baseUrl, api: "openai-completions", models: MODELS } } },
    agents: { defaults: { model: { primary: "scripted/small" } } },
  };
}

export async function startDemo(): Promise<Demo> {
  await using parts = new AsyncDisposableStack();
  const story: Story = { outage: false };
  const model = parts.use(await startModel(demoScript(story), { record: false }));
  const [statusPage, closedPage] = [parts.use(await startStatusPage()), parts.use(await startStatusPage())];
  // The config is managed, so that the dashboard and the guides' commands can change it.
  const gateway = parts.use(await startGateway({ privatePostgres: true }));
  const { config, secrets } = gateway.client.api;
  const env = { STATUS_PAGE: `http://${statusPage.host}/`, CLOSED_PAGE: `http://${closedPage.host}/` };
  await config.patch.mutate({ patch: scriptedModels(model.url) });
  await config.patch.mutate({
    patch: {
      agents: { list: AGENTS },
      tools: { exec: { allowedHosts: [statusPage.host], env } },
      budget: { dailyUsd: 20 },
    },
  });
  await secrets.set.mutate({
    name: "STATUS_TOKEN",
    value: statusPage.token,
    hosts: [statusPage.host],
    agents: ["main"],
  });
  const started = parts.move();
  return {
    gateway,
    fill: () => playWeek(gateway, story).then(() => seed(gateway)),
    [Symbol.asyncDispose]: () => started.disposeAsync(),
  };
}
