import type { Grant } from "@muster/protocol";
import { personGrant } from "../access/key-records.ts";
import { type App, perApp } from "../kernel/context.ts";
import { q } from "../kernel/sql.ts";

/** Who is linked at all, so that a message from anyone else costs no statement. */
const linkedOf = perApp(({ bus, db }) => {
  let senders: Promise<Set<string>> | undefined;
  const forget = (): void => void (senders = undefined);
  bus.on("credentials", null, forget);
  bus.on("resync", null, forget);
  async function read(): Promise<Set<string>> {
    return new Set((await db.query(q.selectFrom("senderLinks").select("sender"))).map(({ sender }) => sender));
  }
  return (): Promise<Set<string>> => {
    if (!senders) (senders = read()).catch(forget);
    return senders;
  };
});

/** The rights of the person whom a chat sender is linked to. Undefined if there is no link, and null if they have left. */
export async function linkedGrant(app: App, sender: string): Promise<Grant | null | undefined> {
  if (!(await linkedOf(app)()).has(sender)) return undefined;
  const [link] = await app.db.query(q.selectFrom("senderLinks").select("personId").where("sender", "=", sender));
  return link && personGrant(app.db, link.personId);
}
