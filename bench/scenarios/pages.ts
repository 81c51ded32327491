import assert from "node:assert/strict";
import type { Browser } from "@playwright/test";
import { HOOK_SECRET } from "../../e2e/support/chat/webhook.ts";
import type { Gateway } from "../../e2e/support/index.ts";
import { launchBrowser, signedInPage, timeToShow } from "../browser.ts";
import { chatWith, invoke, plainTurn } from "../calls.ts";
import { type Bench, CLIENTS, columns, median, repeat, type Scenario } from "../measure.ts";
import { size } from "../size.ts";

const SAMPLES = size(3, 1);

/** Each page, with a text that it shows only once its data has come. */
const PAGES = {
  "/": "ping: ",
  "/sessions": "agent:main:",
  "/tasks": "ping: ",
  "/conversations": "peer",
  "/agents": "helper1",
  "/automations": "Digest",
  "/tools": "sessions_list",
  "/usage": "ping: ",
  "/fleet": "helper1",
  "/keys": "pipeline",
  "/audit": "session_status",
  "/config": "helper1",
};

const SCRIPT_BYTES = `performance.getEntriesByType("resource")
  .reduce((sum, { name, encodedBodySize }) => sum + (name.endsWith(".js") ? encodedBodySize : 0), 0)`;

/** At scale 1: 20 agents, keys, automations and conversations, and 200 sessions, tasks and direct calls. */
async function startFleet(start: Bench["start"], scale: number): Promise<Gateway> {
  const few = Array.from({ length: 20 * scale }, (_, n) => n);
  const ops = { secret: HOOK_SECRET, url: "http://127.0.0.1:9/unused" };
  const gateway = await start({
    agents: { list: [{ id: "main" }, ...few.map((n) => ({ id: `helper${n}` }))] },
    channels: { webhook: { accounts: { ops } } },
  });
  const { keys, automations, conversations } = gateway.client.api;
  for (const n of few) {
    const agentId = `helper${n}`;
    await keys.create.mutate({ name: `pipeline${n}`, role: "operator", agents: [agentId] });
    const schedule = { kind: "interval", everySeconds: 86_400 } as const;
    await automations.create.mutate({ name: `Digest ${n}`, agentId, message: "Sum up", schedule });
    await conversations.open.mutate({
      agentId,
      channel: "webhook",
      account: "ops",
      kind: "direct",
      peerId: `peer${n}`,
    });
  }
  const many = { calls: 200 * scale, seconds: Infinity };
  await repeat((id) => plainTurn(chatWith(gateway), id), many, CLIENTS);
  await repeat(async () => assert.ok(await invoke(gateway, "session_status", {})), many, CLIENTS);
  return gateway;
}

async function open(browser: Browser, gateway: Gateway, path: string, text: string): Promise<[number, number]> {
  await using page = await signedInPage(browser, gateway);
  const time = await timeToShow(page, gateway.url + path, text);
  return [time, await page.evaluate<number>(SCRIPT_BYTES)];
}

export const run: Scenario = async ({ start, report }) => {
  await using usual = await startFleet(start, 1);
  await using large = await startFleet(start, 10);
  await using browser = await launchBrowser();
  report("With an empty cache, p50 in ms", columns(["usual", "ten times", "script KB"]));
  for (const [path, text] of Object.entries(PAGES)) {
    const times: number[][] = [[], []];
    let bytes = 0;
    for (let sample = 0; sample < SAMPLES; sample++) {
      for (const [index, gateway] of [usual, large].entries()) {
        [times[index]![sample], bytes] = await open(browser, gateway, path, text);
      }
    }
    report(path, columns([...times.map(median), bytes / 1000].map((figure) => figure.toFixed(0))));
  }
};
