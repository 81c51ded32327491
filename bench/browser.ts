import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type Page } from "@playwright/test";
import { findChromium } from "../scripts/chromium.mjs";
import type { Gateway } from "../e2e/support/index.ts";
import { timed } from "./measure.ts";

const WINDOW_MS = 1000;

export function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu"] });
}

/** With an empty cache. */
export async function signedInPage(
  browser: Browser,
  { url, adminKey: key }: Pick<Gateway, "url" | "adminKey">,
): Promise<Page> {
  const page = await browser.newPage();
  await page.request.post(`${url}/auth/sign-in`, { data: { key } });
  // The new window draws its own interface first, which is done before a person has entered an address.
  await sleep(WINDOW_MS);
  return page;
}

/** Until the page's content holds `text`. It looks at each frame, where a locator waits up to half a second between looks. */
export function timeToShow(page: Page, url: string, text: string): Promise<number> {
  return timed(async () => {
    await page.goto(url, { waitUntil: "commit" });
    await page.evaluate(`new Promise(function look(found, fail) {
      const content = document.querySelector("main")?.textContent;
      if (content?.includes(${JSON.stringify(text)})) found();
      else if (performance.now() > 60000) fail(new Error(location.pathname + " shows: " + content));
      else requestAnimationFrame(() => look(found, fail));
    })`);
  });
}
