import { applyLive, type LiveState } from "@muster/protocol";
import { LRUCache } from "lru-cache";
import type { Bus } from "./bus.ts";
import type { App } from "./context.ts";

/** Follows the streams of this gateway's runs and of the sessions that it listens to, so that a late joiner can be given the text so far. */
export function trackLiveRuns(bus: Bus): App["live"] {
  // An entry goes when its run moves on. The bound is for runs whose last message was lost with a gateway.
  const states = new LRUCache<string, LiveState>({ max: 20_000 });
  bus.on("session", null, ({ key, event }) => {
    const live = states.get(key) ?? null;
    // A gateway that has lost its run can still send a delta before it finds out.
    if (live && event.type === "delta" && event.after < live.after) return;
    const next = applyLive(live, event);
    if (next) states.set(key, next);
    else states.delete(key);
  });
  return states;
}
