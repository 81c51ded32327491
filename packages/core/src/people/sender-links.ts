import type { Grant } from "@muster/protocol";
import { personGrant } from "../access/key-records.ts";
import type { App } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";

/** The rights of the person whom a chat sender is linked to. Undefined if there is no link, and null if they have left. */
export async function linkedGrant(app: App, senderPrincipalId: string): Promise<Grant | null | undefined> {
  const [link] = await app.db.query(
    q.selectFrom("senderLinks").select("personId").where("sender", "=", senderPrincipalId),
  );
  return link && personGrant(app.db, link.personId);
}
