import { expect, type Locator, type Page } from "@playwright/test";
import { obedient } from "../../support/access.ts";
import { HOOK_SECRET, startReceiver } from "../../support/chat/webhook.ts";
import { startRepository } from "../../support/git.ts";
import { startGuardedMcpServer } from "../../support/guarded-mcp-server.ts";
import { configFor, startGateway, startModel } from "../../support/index.ts";
import { follow, settle, signIn } from "../fixtures.ts";

/** By the controls' names. A select takes an option's value. */
export type Typed = Record<string, string | boolean>;

/** One use of a form or an action, on records that its row has just made. */
export interface Use {
  /** The page that has it. */
  at: string;
  /** The steps that lead to it there. A name is a button or a menu item to click. */
  via?: (string | (() => Promise<unknown>))[];
  /** It is for someone who is not signed in. */
  signedOut?: true;
  /** What to click, unless that is the form's submit button or the action's `ActionButton`. Null if arriving is enough. */
  press?: Locator | null;
  /** For a form, something new for each of its controls. */
  type?: Typed;
  /** Values that must be refused, when typed over those. Every form with a text box has them, or says why it has none. */
  bad?: Typed | string;
  /** It only asks, so it sends no write, and keeps its draft. */
  preview?: true;
  /** The draft may hold a secret, so it does not outlive a reload. */
  unstored?: true;
  /**
   * Another admin's save to the same record, what the conflict then shows, and a check that the save still holds. With
   * `final`, the draft cannot be put on top of it. `merged` is what it changes in controls that `type` leaves as they
   * were. Every form has one, or says why it can undo no such save.
   */
  theirs?:
    | { save(): Promise<unknown>; shows: string | RegExp; kept(): Promise<void>; merged?: Typed; final?: true }
    | string;
  /** Asserts what the gateway holds once it has acted once. For a form, that is all that was typed. */
  done(): Promise<void>;
}

export type World = Awaited<ReturnType<typeof startWorld>>;

/** `id` is new for each use: letters and digits, good as a name. */
export type Given = World & { page: Page; id: string };
export type Row = (given: Given) => Promise<Use>;
/** What each file in `rows/` exports as `rows`, by the names that the dashboard gives to useForm and useAction. */
export type Rows = Record<string, Row>;

/** One gateway with a managed config. Its model fails on "fail", never finishes "hang", and obeys `order`. */
export async function startWorld() {
  const stack = new AsyncDisposableStack();
  const model = stack.use(
    await startModel((request) => {
      if (request.lastUser.includes("fail")) return { status: 400, text: "refused" };
      return request.lastUser.includes("hang") ? { text: "Working", hang: true } : obedient(request);
    }),
  );
  const receiver = stack.use(await startReceiver());
  const repository = stack.use(await startRepository({ "README.md": "Skills" }));
  const mcpServer = stack.adopt(await startGuardedMcpServer(), (each) => each.stop());
  const gateway = stack.use(await startGateway({ privatePostgres: true }));
  const { api } = gateway.client;
  const config = configFor(model, {
    agents: {
      list: [
        { id: "main", default: true, subagents: { allowAgents: ["*"] } },
        { id: "guarded", tools: { exec: { ask: "on-miss" } } },
      ],
    },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url, dmPolicy: "pairing" } } } },
    mcp: { servers: { tracker: { url: mcpServer.url } } },
  });
  await api.config.set.mutate({ document: config, baseRevision: "0" });
  return { gateway, api, config, model, receiver, repository, stop: () => stack.disposeAsync() };
}

/**
 * The page's clock is installed, and is put forward here, so that no test waits for a control to be armed.
 * A link first shows what the page had before, so a click that is aimed only once needs `load`.
 */
export async function open(page: Page, { gateway }: World, use: Use, by: "link" | "load" = "link"): Promise<void> {
  const signedIn = (await page.context().cookies()).length > 0;
  if (use.signedOut) {
    await page.context().clearCookies();
    await page.goto(gateway.url + use.at);
  } else if (!signedIn) await signIn(page, gateway.url + use.at, gateway.adminKey);
  else await (by === "link" ? follow(page, use.at) : page.goto(gateway.url + use.at));
  if (by === "load" && !use.signedOut) await settle(page);
  const named = (role: "button" | "menuitem", name: string) => page.getByRole(role, { name, exact: true });
  for (const step of use.via ?? []) {
    await (typeof step === "string" ? click(page, named("button", step).or(named("menuitem", step)).first()) : step());
  }
}

export async function click(page: Page, target: Locator): Promise<void> {
  await expect(target).toBeEnabled();
  await page.clock.fastForward(700);
  await target.click();
}

/** Leaves alone a control that has its value. One may appear or change with what is typed in another. */
export async function type(form: Locator, values: Typed): Promise<void> {
  for (const [name, value] of Object.entries(values)) {
    const control = form.locator(`[name="${name}"]`);
    const [now] = await control.evaluateAll(describe);
    const { tag, holds } = now ?? (await control.waitFor().then(() => control.evaluateAll(describe)))[0]!;
    if (holds === value) continue;
    // A click would wait for the dialog to come to rest.
    if (typeof value === "boolean") await control.press("Space");
    else await (tag === "SELECT" ? control.selectOption(value) : control.fill(value));
  }
}

/** Runs in the page. */
function describe(controls: HTMLInputElement[]): { name: string; tag: string; holds: string | boolean }[] {
  return controls.map((each) => ({
    name: each.name,
    tag: each.tagName,
    holds: each.type === "checkbox" ? each.checked : each.value,
  }));
}

/** What each of a form's controls holds. */
export async function held(form: Locator): Promise<Typed> {
  const controls = await form.locator("[name]").evaluateAll(describe);
  return Object.fromEntries(controls.map(({ name, holds }) => [name, holds]));
}

/** The list grows with each write that the page sends. A dry run is none. */
export function watchWrites(page: Page): string[] {
  const writes: string[] = [];
  const note = (what: string, body: string) => body.includes('"dryRun":true') || writes.push(what);
  page.on("request", (request) => request.method() === "POST" && note(request.url(), request.postData() ?? ""));
  page.on("websocket", (socket) =>
    socket.on(
      "framesent",
      ({ payload }) => payload.includes('"tools.stream"') && note("tools.stream", String(payload)),
    ),
  );
  return writes;
}
