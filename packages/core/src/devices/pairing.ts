import { randomBytes } from "node:crypto";
import {
  type DeviceInvite,
  type InviteDeviceInput,
  MusterError,
  type PairDeviceInput,
  type PairedDevice,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { refuseCredential } from "../access/authenticate.ts";
import { authorize } from "../access/authorize.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { sql } from "../kernel/sql.ts";
import { type DeviceRow, DEVICES_CHANGED, findDevices } from "./records.ts";

/** Crockford's base 32. Twelve of these are 60 bits, which cannot be guessed in a code's lifetime. */
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/** The same however a person typed the code. */
function hashOf(code: string): string {
  return sha256(
    code
      .toUpperCase()
      .replaceAll(/[\s\p{Pd}]/gu, "")
      .replaceAll("O", "0")
      .replaceAll(/[IL]/g, "1"),
  );
}

export async function inviteDevice(ctx: Ctx, { origin }: InviteDeviceInput): Promise<DeviceInvite> {
  authorize(ctx, "administer");
  const group = (): string => Array.from(randomBytes(4), (byte) => ALPHABET[byte % ALPHABET.length]).join("");
  const code = [group(), group(), group()].join("-");
  const expiresAt = new Date(Date.now() + ctx.app.config.current.limits.pairingSeconds * 1000).toISOString();
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    tx.write(sql`DELETE FROM device_invites WHERE expires_at <= now()`);
    tx.write(sql`INSERT INTO device_invites VALUES (${hashOf(code)}, ${expiresAt})`);
    writeAudit(ctx, tx, { action: "device.invite", target: "device", arguments: { expiresAt } });
  });
  // In the fragment, the code reaches no proxy's log.
  return { code, link: `${origin ? new URL(origin).origin : ""}/device#${code}`, expiresAt };
}

/** Uses the code up. The device can do nothing until an admin approves it. */
export async function pairDevice(app: App, address: string, input: PairDeviceInput): Promise<PairedDevice> {
  const { code, name, commands } = input;
  const paired = { id: uuid(), token: `muster_device_${randomBytes(32).toString("base64url")}` };
  const invited = await app.db.transaction(SYSTEM, async (tx) => {
    const used = await tx.query(
      sql`DELETE FROM device_invites WHERE code_hash = ${hashOf(code)} AND expires_at > now() RETURNING 1`,
    );
    if (used.length === 0) return false;
    const added = await tx.query(sql`
      INSERT INTO devices (id, name, token_hash, address, offers, commands)
      VALUES (${paired.id}, ${name}, ${sha256(paired.token)}, ${address}, ${commands}, '{}')
      ON CONFLICT DO NOTHING RETURNING 1`);
    if (added.length === 0)
      throw new MusterError("conflict", `A device is already called "${name}". Choose another name.`);
    const actor = { kind: "device", id: paired.id, name } as const;
    writeAudit({ app, actor }, tx, { action: "device.pair", target: paired.id, arguments: { address, commands } });
    tx.publish(DEVICES_CHANGED);
    return true;
  });
  if (!invited) return refuseCredential(app, address, "pairing code", "This code is wrong, used or expired.");
  return paired;
}

export async function authenticateDevice(app: App, token: string | undefined, address: string): Promise<DeviceRow> {
  if (!token) throw new MusterError("unauthorized", "Send the device's token as `Authorization: Bearer <token>`.");
  const [device] = await findDevices(app, sql`d.token_hash = ${sha256(token)}`);
  return device ?? refuseCredential(app, address, "device", "This device is unknown or revoked.");
}
