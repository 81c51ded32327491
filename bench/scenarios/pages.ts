import type { Browser } from "@playwright/test";
import type { Gateway } from "../../e2e/support/index.ts";
import { launchBrowser, signedInPage, timeToShow } from "../browser.ts";
import { columns, median, type Scenario } from "../measure.ts";
import { startFleet } from "../seed-fleet.ts";
import { size } from "../size.ts";

const SAMPLES = size(3, 1);

/** Each page, with a text that it shows only once its data has come. */
const PAGES = {
  "/": "ping: ",
  "/sessions": "ping: ",
  "/tasks": "ping: ",
  "/conversations": "peer",
  "/agents": "helper1",
  "/automations": "Digest",
  "/tools": "sessions_list",
  "/usage": "ping: ",
  "/fleet": "helper1",
  "/keys": "pipeline",
  "/people": "Person 1",
  "/teams": "Person",
  "/secrets": "TOKEN_1",
  "/memory": "Invoice",
  "/notifications": "rule1",
  "/approvals?view=standing": "npm",
  "/audit?action=tool.call": "session_status",
  "/config": "helper1",
};

const SCRIPT_BYTES = `performance.getEntriesByType("resource")
  .reduce((sum, { name, encodedBodySize }) => sum + (name.endsWith(".js") ? encodedBodySize : 0), 0)`;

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
