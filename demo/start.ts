import { type Gateway, startGateway, startModel } from "../e2e/support/index.ts";
import { demoScript, type Story } from "./script.ts";
import { seed } from "./seed.ts";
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
  /** Gives the fleet its history. */
  fill(): Promise<void>;
}

export async function startDemo(): Promise<Demo> {
  await using parts = new AsyncDisposableStack();
  const story: Story = { outage: false };
  const model = parts.use(await startModel(demoScript(story), { record: false }));
  const config = {
    models: { providers: { scripted: { baseUrl: model.url, api: "openai-completions", models: MODELS } } },
    agents: { defaults: { model: { primary: "scripted/small" } }, list: AGENTS },
    tools: { exec: { ask: "off" } },
    budget: { dailyUsd: 20 },
  };
  const gateway = parts.use(await startGateway({ privatePostgres: true, config }));
  const started = parts.move();
  return {
    gateway,
    fill: () => playWeek(gateway, story).then(() => seed(gateway)),
    [Symbol.asyncDispose]: () => started.disposeAsync(),
  };
}
