// Each heartbeat of the config is an automation, so it has the same history, pause and "fires once in a fleet".
import { isDeepStrictEqual } from "node:util";
import { ADMIN_GRANT } from "../access/key-records.ts";
import { keyPrincipal } from "../access/principals.ts";
import { UNLIMITED } from "../access/rights.ts";
import { findAccount } from "../channels/registry.ts";
import { conversationAt, ownersChat } from "../conversations/addresses.ts";
import { hostTimeZone, localTime } from "../kernel/clock.ts";
import type { AgentConfig, Heartbeat } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { advisoryLock, anyOf, json, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { insertSession } from "../sessions/records.ts";
import { kindOfNamedSession } from "../sessions/session-keys.ts";
import { headOf } from "../tasks/records.ts";
import { announceChange, type AutomationRow, AUTOMATIONS, databaseTime, setNextTime } from "./records.ts";

/** An admin wrote the config. */
const RIGHTS = { ...UNLIMITED, asker: keyPrincipal(ADMIN_GRANT).id, keyId: ADMIN_GRANT.id };

export function heartbeatId(agentId: string): string {
  return `heartbeat-${agentId}`;
}

/** Makes the stored heartbeats those of the config. One whose interval is unchanged keeps its next time. */
export function syncHeartbeats(app: App): Promise<void> {
  return app.db.transaction(SYSTEM, async (tx) => {
    tx.write(advisoryLock("heartbeats"));
    const heartbeats = AUTOMATIONS.where("a.origin", "=", "heartbeat").forUpdate("a");
    const [stored, now] = await Promise.all([tx.query(heartbeats), databaseTime(tx)]);
    const { agents } = app.config.current;
    for (const { id: agentId, heartbeat } of agents.values()) {
      if (!heartbeat) continue;
      const { prompt: message, sessionKey, timeoutSeconds, everySeconds } = heartbeat;
      const id = heartbeatId(agentId);
      const old = stored.find((each) => each.id === id);
      const schedule = { kind: "interval", everySeconds } as const;
      const settings = { message, sessionKey, timeoutSeconds, schedule: json(schedule), stoppedReason: null };
      const fixed = {
        id,
        agentId,
        name: "Heartbeat",
        origin: "heartbeat",
        catchUp: true,
        keyId: RIGHTS.keyId,
      } as const;
      if (sessionKey)
        insertSession(tx, { key: sessionKey, agentId, kind: kindOfNamedSession(sessionKey, agentId), createdBy: null });
      tx.write(
        q
          .insertInto("automations")
          .values({ ...fixed, ...settings, rights: json(RIGHTS) })
          .onConflict((conflict) => conflict.column("id").doUpdateSet(settings)),
      );
      if (!old?.paused && !(old?.nextAt && isDeepStrictEqual(old.schedule, schedule)))
        setNextTime(tx, id, now + everySeconds * 1000, now);
      announceChange(tx, { agentId, sessionKey });
    }
    const gone = stored.filter(({ agentId }) => !agents.get(agentId)?.heartbeat);
    if (gone.length > 0) tx.write(q.deleteFrom("automations").where("id", "=", anyOf(gone.map(({ id }) => id))));
    for (const each of gone) announceChange(tx, each);
  });
}

export function isActiveAt(hours: NonNullable<Heartbeat["activeHours"]>, zone: string, at: number): boolean {
  const [, hour, minute] = / (\d\d):(\d\d)/.exec(localTime(new Date(at), hours.timeZone ?? zone)) ?? [];
  const time = Number(hour) * 60 + Number(minute);
  const { start, end } = hours;
  return start <= end ? start <= time && time < end : start <= time || time < end;
}

/** Where an agent's heartbeat and its wake-ups speak. */
export async function heartbeatChat(app: App, tx: Tx, { id, heartbeat }: AgentConfig): Promise<string | null> {
  const target = heartbeat?.target ?? "owner";
  if (target === "owner") return ownersChat(app, tx, id);
  return target !== "none" && findAccount(app.config.current.channels, target) ? conversationAt(tx, id, target) : null;
}

/** The firing to start, or why there is none. `now` is null for one that is started by hand, at any hour. */
export async function planBeat(
  app: App,
  tx: Tx,
  automation: AutomationRow,
  now: number | null,
): Promise<(AutomationRow & { model: string | null }) | string> {
  const agent = app.config.current.agents.get(automation.agentId);
  if (!agent?.heartbeat) return "This gateway's config has no such heartbeat.";
  const { activeHours, model } = agent.heartbeat;
  const { sessionKey } = automation;
  if (now !== null && activeHours && !isActiveAt(activeHours, agent.userTimezone ?? hostTimeZone(), now))
    return "It was outside the active hours.";
  if (now !== null && sessionKey && (await tx.query(headOf(sessionKey))).length > 0) return "Its session was at work.";
  return { ...automation, model, conversationRef: await heartbeatChat(app, tx, agent) };
}
