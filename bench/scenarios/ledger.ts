import assert from "node:assert/strict";
import type { Client } from "@muster/client";
import { PERIODS, periodStart, type SeriesInput, type TaskFilter } from "@muster/protocol";
import { type Gateway, privateDatabaseUrl } from "../../e2e/support/index.ts";
import { launchBrowser, signedInPage, timeToShow } from "../browser.ts";
import { latency, median, type Scenario } from "../measure.ts";
import { untilIndexed } from "../seed-sessions.ts";
import { DAYS, seedTasks, TASKS } from "../seed-tasks.ts";
import { reportSessionSearch } from "./sessions.ts";

const daysAgo = (days: number): string => new Date(Date.now() - days * 86_400_000).toISOString();

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start({
    agents: { list: [{ id: "main" }, { id: "rare" }] },
    limits: { keyCallsPerSecond: 100_000 },
  });
  await seedTasks(privateDatabaseUrl(gateway));
  await untilIndexed(gateway);
  const { client } = gateway;
  const [child] = (await client.api.tasks.list.query({ kind: "subagent", cursor: "1000" })).items;
  const filters: Record<string, TaskFilter> = {
    "no filter": {},
    status: { status: "lost" },
    failures: { only: "failures" },
    delivery: { deliveryStatus: "failed" },
    kind: { kind: "automation" },
    agent: { agentId: "rare" },
    session: { sessionKey: "agent:a1:s1" },
    key: { keyId: "rare" },
    model: { model: "local/rare" },
    tree: { treeId: child!.parentTaskId! },
    "an old day": { since: daysAgo(DAYS - 1), until: daysAgo(DAYS - 2) },
    "common word": { search: "w2" },
    "middling word": { search: "w150" },
    "rare word": { search: "w4000" },
    "agent and failures": { agentId: "a3", only: "failures" },
    "word and model": { search: "w30", model: "local/m1" },
  };
  const page = (as: Client, filter: TaskFilter, cursor?: string): Promise<string> =>
    latency(async () => assert.ok((await as.api.tasks.list.query({ ...filter, cursor })).items.length > 0));
  const deep = String(TASKS / 10);
  for (const [name, filter] of Object.entries(filters)) {
    report(`First page, ${name}`, await page(client, filter));
    report(`Deep page, ${name}`, await page(client, filter, deep));
  }
  report("First page, needs attention", await page(client, { only: "attention" }));
  const { key } = await client.api.keys.create.mutate({ name: "bench", role: "viewer", agents: ["rare"] });
  report("Deep page, one-agent viewer", await page(gateway.clientFor(key), {}, deep));

  const { ledger } = client.api;
  report("Counts", await latency(async () => assert.ok((await ledger.counts.query()).failures > 0)));
  const viewer = gateway.clientFor((await client.api.keys.create.mutate({ name: "all", role: "viewer" })).key);
  const chart = (as: Client, input: SeriesInput): Promise<string> =>
    latency(async () => assert.ok((await as.api.ledger.series.query(input)).items[0]!.tasks > 0));
  const trees = (as: Client, agentId?: string): Promise<string> =>
    latency(async () => assert.equal((await as.api.usage.trees.query({ agentId })).items.length, 20));
  const asOnTheOverview = (period: keyof typeof PERIODS): SeriesInput => ({
    ...PERIODS[period],
    since: periodStart(PERIODS[period], Date.now()),
  });
  for (const period of ["day", "week", "month"] as const)
    report(`Chart, a ${period}`, await chart(client, asOnTheOverview(period)));
  report("Chart, a week, for a viewer", await chart(viewer, asOnTheOverview("week")));
  const split = { since: daysAgo(7), stepSeconds: 7 * 3600, points: 24 };
  report("Chart, a week in 24 steps that split hours", await chart(client, split));
  report("Most expensive trees, a week", await trees(client));
  report("Most expensive trees, for a viewer", await trees(viewer));
  report("Most expensive trees, of one agent", await trees(client, "a1"));
  await reportSessionSearch(gateway, report);
  report("/tasks in a new browser, to its first rows", await openLedger(gateway));
};

async function openLedger(gateway: Gateway): Promise<string> {
  await using browser = await launchBrowser();
  const [newest] = (await gateway.client.api.tasks.list.query({ limit: 1 })).items;
  const times: number[] = [];
  for (let count = 0; count < 5; count++) {
    const page = await signedInPage(browser, gateway);
    times.push(await timeToShow(page, `${gateway.url}/tasks`, newest!.title));
    await page.close();
  }
  return `p50 ${median(times).toFixed(0)} ms`;
}
