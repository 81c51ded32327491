// `muster login`. The code travels from the browser to the terminal, by hand, so a link that somebody else sends gives
// them nothing. It is of use only together with the secret behind the link's challenge, which never left that terminal.
import { type CliCodeInput, type CliLogin, type CliLoginInput, isSignedInPerson, MusterError } from "@muster/protocol";
import { findByKeyHash, refuseCredential } from "../access/credentials.ts";
import { ownKeyHash } from "../access/key-records.ts";
import { createKey } from "../access/keys.ts";
import { newToken, useUp } from "../access/sign-in.ts";
import type { App, Ctx, KeyActor } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { q, secondsFromNow } from "../kernel/sql.ts";

const CODE_SECONDS = 600;
const GONE = "This code is wrong, used or expired, or was made for another terminal. Run muster login again.";

export async function createCliCode(
  { app, actor }: Ctx<KeyActor>,
  { challenge }: CliCodeInput,
): Promise<{ code: string }> {
  if (!isSignedInPerson(actor.grant))
    throw new MusterError("forbidden", "This needs a person's sign-in, not a key.", { rule: "key.role" });
  const code = newToken();
  const row = { tokenHash: sha256(code + challenge), kind: "cli", keyHash: ownKeyHash(actor.grant.id) } as const;
  await app.db.transaction(actor, async (tx) => {
    tx.write(q.insertInto("signIns").values({ ...row, expiresAt: secondsFromNow(CODE_SECONDS) }));
  });
  return { code };
}

/** The key has all of the person's rights. */
export async function redeemCliCode(
  app: App,
  { code, verifier, name }: CliLoginInput,
  address: string,
): Promise<CliLogin> {
  const keyHash = await useUp(app, "cli", code + sha256(verifier));
  const holder = keyHash && (await findByKeyHash(app, keyHash));
  if (!holder) return refuseCredential(app, address, "code", GONE);
  const { id: personId, role, name: person } = holder.actor.grant;
  return { ...(await createKey({ app, actor: holder.actor }, { name, role, personId })), person };
}
