import type { ExplainVisibilityInput, VisibilityExplanation } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import { UNLIMITED } from "../access/rights.ts";
import { requireAgent } from "../agents/find.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";
import { q, sql } from "../kernel/sql.ts";
import { requireSession } from "./find.ts";
import { sessionRights } from "./session-rights.ts";
import { SCOPE_MEANING, visibilityRules } from "./visibility.ts";

/** Evaluates the predicate's own rules one by one. A limited key or requester can narrow a given run further. */
export async function explainVisibility(ctx: Ctx, input: ExplainVisibilityInput): Promise<VisibilityExplanation> {
  authorizeKey(ctx, "read");
  const viewer = await requireSession(ctx, input.sessionKey, "existence");
  const target = await requireSession(ctx, input.targetSessionKey, "existence");
  const agent = requireAgent(ctx, viewer.agentId);
  const rights = sessionRights(agent, viewer, UNLIMITED);
  const actor: SessionActor = {
    kind: "session",
    sessionKey: viewer.key,
    agentId: agent.id,
    rights,
    narrowing: () => [],
    task: null,
  };
  const rules = visibilityRules({ app: ctx.app, actor }, "content");
  const held = sql<boolean[]>`ARRAY[${sql.join(rules.map((rule) => rule.holds))}]`.as("held");
  const [row] = await ctx.app.db.query(q.selectFrom("sessions as s").select(held).where("s.key", "=", target.key));
  const broken = rules.find((_, index) => !row?.held[index]);
  const scope = rights.widestScope;
  const reason = broken?.otherwise ?? `At scope "${scope}" the caller sees ${SCOPE_MEANING[scope]}.`;
  const clamp = scope === agent.visibility ? "" : ` Its agent's scope is "${agent.visibility}", but it is sandboxed.`;
  return { visible: !broken, scope, reason: reason + clamp };
}
