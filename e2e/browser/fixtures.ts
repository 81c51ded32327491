import { test as base, expect, type Locator, type Page } from "@playwright/test";
import {
  type Config,
  configFor,
  type Gateway,
  type Reply,
  type Script,
  startGateway,
  startModel,
} from "../support/index.ts";

interface Fleet {
  gateway: Gateway;
  /** The scripted model's address: an origin that no page should ever call. */
  modelUrl: string;
  /** Replaces the model's script. */
  script(next: Script): void;
}

/** A gateway of the test's own, with no config file. A test begins by giving it a whole config. */
interface Managed {
  gateway: Gateway;
  configure(document: Config): Promise<void>;
}

const AGENTS = [
  { id: "main", default: true },
  { id: "guarded", tools: { deny: ["write"], exec: { ask: "on-miss" } } },
];

/** One gateway serves all of a worker's tests, so each works in sessions of its own. */
export const test = base.extend<{ pageFaults: void; managed: Managed }, { fleet: Fleet }>({
  fleet: [
    // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, provide) => {
      let script: Script = () => "No script was set.";
      const model = await startModel((request) => script(request));
      const gateway = await startGateway({
        privatePostgres: true,
        config: configFor(model, { agents: { list: AGENTS } }),
      });
      await provide({ gateway, modelUrl: model.url, script: (next) => void (script = next) });
      await gateway.stop();
      await model.stop();
    },
    { scope: "worker", timeout: 90_000 },
  ],

  managed: [
    // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, provide) => {
      await using gateway = await startGateway({ privatePostgres: true });
      const { config } = gateway.client.api;
      await provide({
        gateway,
        async configure(document) {
          await config.set.mutate({ document, baseRevision: (await config.get.query()).revision });
        },
      });
    },
    { timeout: 90_000 },
  ],

  // Every test also fails on an uncaught error, a breach of the content security policy, or a call to another origin.
  pageFaults: [
    async ({ context }, provide) => {
      const faults: string[] = [];
      context.on("weberror", (error) => faults.push(String(error.error())));
      context.on("request", (request) => {
        if (request.isNavigationRequest()) return;
        if (new URL(request.url()).origin !== new URL(request.frame().url()).origin) faults.push(request.url());
      });
      await context.exposeFunction("reportFault", (fault: string) => faults.push(fault));
      await context.addInitScript(
        `addEventListener("securitypolicyviolation", (e) => reportFault(e.violatedDirective + " " + e.blockedURI))`,
      );
      await provide();
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

/** Opens `url` signed out, and fills in the form. */
export async function signIn(page: Page, url: string, key: string): Promise<void> {
  await page.goto(url);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeHidden();
}

/** Signs in as the admin, in a new session, and returns its key. */
export async function openChat(page: Page, gateway: Gateway, agentId = "main"): Promise<string> {
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId });
  await signIn(page, `${gateway.url}/sessions?key=${sessionKey}`, gateway.adminKey);
  return sessionKey;
}

/** Goes there as a link from another page does, so that whatever was open is gone. A load costs several times as much. */
export async function follow(page: Page, address: string): Promise<void> {
  const [path] = address.split("?");
  if (new URL(page.url()).pathname === path) await follow(page, path === "/fleet" ? "/secrets" : "/fleet");
  await page.evaluate(`next.router.push(${JSON.stringify(address)})`);
  // The address changes in the commit that shows the page.
  await page.waitForURL(({ pathname }) => pathname === path, { waitUntil: "commit" });
}

/** Follows a link of the sidebar, and first unfolds its section if need be. */
export async function goTo(page: Page, label: string): Promise<void> {
  const link = page.getByRole("link", { name: new RegExp(`^${label}\\b`), includeHidden: true });
  const section = page.getByRole("navigation", { name: "Main" }).getByRole("group").filter({ has: link });
  await section.waitFor();
  if (await section.locator(link).isHidden()) await section.getByRole("button").click();
  await section.locator(link).click();
}

export async function say(page: Page, message: string): Promise<void> {
  // A dialog's effect can show before it closes, and until then it keeps the keyboard.
  await expect(page.getByRole("dialog")).toHaveCount(0);
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill(message);
  await box.press("Enter");
}

export function replies(page: Page): Locator {
  return page.getByRole("article", { name: "Agent" });
}

export async function choose(page: Page, menu: string, item: string): Promise<void> {
  await page.getByRole("button", { name: menu }).click();
  await page.getByRole("menuitem", { name: item }).click();
}

/** A script that makes one call and then answers. */
export function callThen(call: NonNullable<Reply["calls"]>[number], answer: (result: string) => string): Script {
  return ({ lastToolResult }) => (lastToolResult === undefined ? { calls: [call] } : answer(lastToolResult));
}

/** Waits until the page has a heading, and nothing on it is loading. */
export async function settle(page: Page): Promise<void> {
  await page.waitForFunction(() => {
    const waits = (each: Element) =>
      each.checkVisibility() && (each.ariaLabel === "Loading" || each.textContent === "…");
    return document.querySelector("h1") && ![...document.querySelectorAll("[role=status], a")].some(waits);
  });
}
