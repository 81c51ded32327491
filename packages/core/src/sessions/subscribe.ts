import { type DurableEvent, endsLiveText, type EventsInput, MusterError, type SessionEvent } from "@muster/protocol";
import { authorize, mayUseAgent, seesRaw, viewFor } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { findSession, noSuchSession, requireSession } from "./find.ts";
import { readEvents } from "./history.ts";
import type { SessionRow } from "./records.ts";
import { agentNamedBy, isGeneratedKey } from "./session-keys.ts";

/** `id` is the number of the last durable event so far: the place to resume from. */
export interface PositionedEvent {
  id: string;
  event: SessionEvent;
}

/** A subscriber that falls this far behind loses its backlog, and catches up from the database. */
const MAX_BACKLOG = 64;

/** Every subscriber is handed the same object, so a live event is redacted once however many watch. */
const liveViews = new WeakMap<DurableEvent, Promise<DurableEvent>>();

/** Listens, replays from the cursor, and then follows: each durable event once and in order, with the deltas between. */
export async function* subscribeToSession(
  ctx: Ctx,
  { sessionKey, lastEventId }: EventsInput,
  signal: AbortSignal,
): AsyncGenerator<PositionedEvent> {
  authorize(ctx, "read");
  const { app } = ctx;
  // A secret can span two deltas, so those who get redacted views get whole messages only.
  let streams = seesRaw(ctx.actor);
  let mustCheck = false;
  let isDeleted = false;
  let backlog: SessionEvent[] = [];
  let stale = false;
  using wakeup = new Wakeup(signal);
  const markStale = (): void => {
    backlog = [];
    stale = true;
    wakeup.notify();
  };
  // A share can be taken back, and the session's person can leave the subscriber's team.
  const checkAgain = (): void => {
    mustCheck = ctx.actor.kind === "key" && ctx.actor.grant.person !== undefined;
    wakeup.notify();
  };
  using _rights = app.bus.on("credentials", null, checkAgain);
  using _resyncs = app.bus.on("resync", null, () => (checkAgain(), markStale()));
  using _missed = app.bus.on("missed", sessionKey, markStale);
  using _events = app.bus.on("session", sessionKey, ({ event }) => {
    if ((streams || isDurable(event)) && backlog.push(event) > MAX_BACKLOG) markStale();
    wakeup.notify();
  });

  const session = await awaitSession(ctx, sessionKey, wakeup, signal);
  if (!session) return;
  // Another session may take its key, with other readers and its events numbered afresh.
  using _deletion = app.bus.on("deleted", sessionKey, () => ((isDeleted = true), wakeup.notify()));
  streams = seesRaw(ctx.actor, session);
  if (Number(lastEventId) > session.lastSeq) {
    throw new MusterError("invalid_request", `lastEventId: this session's last event is ${session.lastSeq}.`);
  }
  let cursor = Math.max(Number(lastEventId ?? 0), session.resetSeq - 1);
  // Text from before this event is part of a message that the subscriber has, or of an attempt that was replaced.
  let floor = 0;
  const advance = (event: DurableEvent): PositionedEvent => {
    cursor = event.seq;
    if (endsLiveText(event)) floor = event.seq;
    return { id: String(cursor), event };
  };
  // The text so far stands in for every delta that came meanwhile.
  const catchUpLive = (): void => {
    if (streams) backlog = [...backlog.filter(isDurable), { type: "live", live: app.live.get(sessionKey) ?? null }];
  };

  stale ||= cursor < session.lastSeq;
  if (!stale) catchUpLive();
  while (!signal.aborted) {
    if (isDeleted) throw new MusterError("not_found", "The session was deleted.");
    if (mustCheck) {
      mustCheck = false;
      await requireSession(ctx, sessionKey, "content");
      continue;
    }
    if (stale) {
      stale = false;
      const page = await readEvents(app.db, sessionKey, cursor);
      for (const event of await viewFor(ctx, page.items, session)) yield advance(event);
      stale ||= page.nextCursor !== null;
      catchUpLive();
      continue;
    }
    const event = backlog.shift();
    if (!event) await wakeup.next();
    else if (isDurable(event)) {
      if (event.seq === cursor + 1) yield advance(streams ? event : await liveView(ctx, event));
      else if (event.seq > cursor) markStale();
    } else {
      const after = (event.type === "delta" ? event.after : event.live?.after) ?? floor;
      if (after > cursor) markStale();
      else if (after >= floor) {
        floor = after;
        yield { id: String(cursor), event };
      } else if (event.type === "live") yield { id: String(cursor), event: { type: "live", live: null } };
    }
  }
}

/** A client may subscribe before its first message creates the session. A hidden session stays just as silent. */
async function awaitSession(ctx: Ctx, key: string, wakeup: Wakeup, signal: AbortSignal): Promise<SessionRow | null> {
  const named = agentNamedBy(key);
  const canAppear =
    named && !isGeneratedKey(key) && ctx.app.config.current.agents.has(named) && mayUseAgent(ctx.actor, named);
  while (!signal.aborted) {
    const session = await findSession(ctx, key, "content");
    if (session) return session;
    if (!canAppear) noSuchSession(ctx, key);
    await wakeup.next();
  }
  return null;
}

function liveView(ctx: Ctx, event: DurableEvent): Promise<DurableEvent> {
  const view = liveViews.get(event) ?? viewFor(ctx, event);
  liveViews.set(event, view);
  return view;
}

function isDurable(event: SessionEvent): event is DurableEvent {
  return "seq" in event;
}
