import { type Artifact, MusterError } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import type { BrowserContext } from "playwright-core";
import { type App, perApp } from "../../kernel/context.ts";
import { logFailure } from "../../kernel/failures.ts";
import { claimResource, ownerOf, releaseResource } from "../../kernel/ownership.ts";
import { remote } from "../../kernel/remote.ts";
import { storeArtifact } from "../../sessions/artifacts.ts";
import { receivedCtx, type SentActor } from "../tool.ts";
import { openContext } from "./contexts.ts";
import { withinTime } from "./deadline.ts";
import { type GuardProxy, startGuardProxy } from "./guard-proxy.ts";
import { explain, type PageAction, type PageState, perform } from "./page-actions.ts";

interface PageCall extends PageAction {
  actor: SentActor;
  sessionKey: string;
  /** A session that was reset starts with no page and no cookies. */
  resetSeq: number;
  /** So does one that has the key of a deleted session. */
  createdAt: string;
}

export interface PageReport extends Omit<PageState, "png"> {
  /** What the page asked for since the last call, and the guard refused. */
  refused: string[];
  artifacts?: Artifact[];
}

interface Held {
  context: BrowserContext;
  proxy: GuardProxy;
  resetSeq: number;
  createdAt: string;
  idle?: NodeJS.Timeout;
}

const KIND = "browser";
const CALL_SECONDS = 30;

const stateOf = perApp(() => ({ held: new Map<string, Held>(), turns: new Map<string, Promise<unknown>>() }));

const atOwner = remote(KIND, (app, call: PageCall, signal) =>
  inTurn(app, call.sessionKey, () => actHere(app, call, signal)),
);

/** Acts on the session's page, on whichever gateway holds it. Null after `close`. */
export async function actOnPage(app: App, call: PageCall, signal: AbortSignal): Promise<PageReport | null> {
  atOwner.serve(app);
  const owner = await (call.url ? claimResource : ownerOf)(app, KIND, call.sessionKey);
  return atOwner(app, owner ?? app.gatewayId, call, signal);
}

/** One thing at a time for each session. The gateway gives the session up once it holds nothing for it. */
function inTurn<T>(app: App, sessionKey: string, work: () => Promise<T>): Promise<T> {
  const { held, turns } = stateOf(app);
  const result = (turns.get(sessionKey) ?? Promise.resolve()).then(work).finally(async () => {
    if (!held.has(sessionKey)) await releaseResource(app, KIND, sessionKey);
  });
  const turn: Promise<unknown> = Promise.allSettled([result]).then(
    () => turns.get(sessionKey) === turn && turns.delete(sessionKey),
  );
  turns.set(sessionKey, turn);
  return result;
}

async function actHere(app: App, call: PageCall, signal: AbortSignal): Promise<PageReport | null> {
  const { sessionKey } = call;
  const { held } = stateOf(app);
  const { commandSeconds, browserIdleSeconds, toolOutputModelBytes } = app.config.current.limits;
  signal.throwIfAborted();
  const earlier = held.get(sessionKey);
  const isStale = earlier && (earlier.resetSeq < call.resetSeq || earlier.createdAt !== call.createdAt);
  if (earlier && (call.action === "close" || isStale)) await earlier.context.close();
  if (call.action === "close") return null;

  const current = held.get(sessionKey) ?? (await open(app, call));
  const { context, proxy } = current;
  clearTimeout(current.idle);
  try {
    const seconds = Math.min(CALL_SECONDS, commandSeconds);
    const late = "The page did not answer, and was closed.";
    const { png, ...state } = await withinTime(context, { seconds, signal, late }, () => perform(context, call));
    for (const part of ["text", "snapshot"] as const)
      if (state[part])
        state[part] = headAndTail(app.secrets.text(state[part]), Math.floor(toolOutputModelBytes * 0.9)).text;
    const refused = new Set(proxy.takeFailures().flatMap(({ target, code }) => (code ? [] : [target])));
    const artifacts = png && [await storeArtifact(receivedCtx(app, call.actor), sessionKey, "image/png", png)];
    return { ...state, refused: [...refused], ...(artifacts && { artifacts }) };
  } catch (error) {
    throw explain(error, proxy.takeFailures());
  } finally {
    if (held.has(sessionKey))
      current.idle = setTimeout(() => closeLater(app, sessionKey, context), browserIdleSeconds * 1000).unref();
  }
}

async function open(app: App, { sessionKey, resetSeq, createdAt, url }: PageCall): Promise<Held> {
  if (!url) throw new MusterError("tool_error", "This session has no page open. Navigate to one first.");
  // An earlier turn may have given the session up since this call was sent here.
  if ((await claimResource(app, KIND, sessionKey)) !== app.gatewayId)
    throw new MusterError("conflict", "Another call has just opened this session's page. Try again.");
  using stack = new DisposableStack();
  const proxy = stack.use(await startGuardProxy(() => app.config.current.browser));
  const context = await openContext(app, "browser", proxy.url);
  const owned = stack.move();
  const opened: Held = { context, proxy, resetSeq, createdAt };
  const { held } = stateOf(app);
  held.set(sessionKey, opened);
  context.on("page", (page) => page.once("crash", () => closeLater(app, sessionKey, context)));
  context.once("close", () => {
    held.delete(sessionKey);
    clearTimeout(opened.idle);
    owned.dispose();
  });
  return opened;
}

function closeLater(app: App, sessionKey: string, context: BrowserContext): void {
  inTurn(app, sessionKey, () => context.close()).catch((error: unknown) =>
    logFailure(app, "Could not close a browser context", error),
  );
}
