import type { PatchSessionInput, Session } from "@muster/protocol";
import { authorize, viewFor } from "../access/authorize.ts";
import { requireModel } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { join, raw, sql } from "../kernel/sql.ts";
import { requireSession } from "./find.ts";
import { lockSession } from "./journal.ts";
import { readSessionView } from "./records.ts";

export async function patchSession(ctx: Ctx, { sessionKey, ...changes }: PatchSessionInput): Promise<Session> {
  authorize(ctx, "operate");
  const session = await requireSession(ctx, sessionKey, "content");
  const { label, pinned, archived, ownerId, thinking } = changes;
  const model = changes.model ? await requireModel(ctx.app, changes.model) : changes.model;
  // Stored redacted, since a list's filter would otherwise confirm a secret in a label.
  const assignments = Object.entries({
    label: ctx.app.redactor.value(label),
    pinned,
    archived,
    owner_id: ownerId,
    thinking,
    model,
  })
    .filter(([, value]) => value !== undefined)
    .map(([column, value]) => sql`${raw(column)} = ${value}`);
  return ctx.app.db.transaction(ctx.actor, async (tx) => {
    if (assignments.length > 0) {
      await lockSession(tx, sessionKey);
      tx.write(sql`UPDATE sessions SET ${join(assignments)} WHERE key = ${sessionKey}`);
      writeAudit(ctx, tx, { action: "session.patch", target: sessionKey, session, arguments: changes });
      tx.publish({ topic: "changed", key: "sessions", sessionKey });
    }
    return viewFor(ctx, await readSessionView(tx, sessionKey));
  });
}
