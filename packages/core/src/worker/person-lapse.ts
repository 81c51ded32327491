// Work keeps the rights that it was accepted with, and a person's can shrink. This says when they no longer cover it.
import { grantMay } from "@muster/protocol";
import { personGrant } from "../access/key-records.ts";
import { keyActor } from "../access/principals.ts";
import { rightsOf } from "../access/rights.ts";
import type { App, Rights } from "../kernel/context.ts";
import { anyOf, q } from "../kernel/sql.ts";
import { visibleTo } from "../sessions/visibility.ts";

export interface PersonsWork {
  agentId: string;
  sessionKey: string;
  rights: Rights;
}

/** Reads the person's rights once, and gives why each of these pieces of their work must end, or null. */
export async function personLapses(app: App, personId: string, work: PersonsWork[]): Promise<(string | null)[]> {
  const grant = await personGrant(app.db, personId);
  if (!grant) return work.map(() => "The person who asked has left.");
  const ctx = { app, actor: keyActor(grant, "key") };
  const [writable, links] = await Promise.all([
    app.db.query(
      q
        .selectFrom("sessions as s")
        .select("s.key")
        .where("s.key", "=", anyOf(work.map(({ sessionKey }) => sessionKey)))
        .where((s) => s.or([s.ref("s.guest"), visibleTo(ctx, "chat")])),
    ),
    app.db.query(q.selectFrom("senderLinks").select("sender").where("personId", "=", personId)),
  ]);
  return work.map(({ agentId, sessionKey, rights }) => {
    if (rights.via && !links.some(({ sender }) => sender === rights.via))
      return "The chat sender is no longer linked to the person who asked.";
    if (!grantMay(grant, "chat", agentId)) return `The person who asked may no longer use agent "${agentId}".`;
    if (rights.trust === "guest") return null;
    if (!writable.some(({ key }) => key === sessionKey))
      return "The person who asked may no longer write in this session.";
    return exceeds(rights, rightsOf(ctx, agentId)) ? "The person who asked has lost rights that this work has." : null;
  });
}

function exceeds(held: Rights, present: Rights): boolean {
  const within = (some: string[] | null, all: string[] | null): boolean =>
    !all || (some?.every((id) => all.includes(id)) ?? false);
  const keepsTeams = (held.teams ?? []).every(({ id, agents }) =>
    present.teams?.some((team) => team.id === id && within(agents, team.agents)),
  );
  // A member's work on one agent takes nothing from another but its asker's own sessions.
  return !keepsTeams || (!held.member && (present.member === true || !within(held.agents, present.agents)));
}
