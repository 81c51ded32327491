import { randomBytes } from "node:crypto";
import {
  type Device,
  type DeviceInvite,
  type GrantDeviceInput,
  type InviteDeviceInput,
  MusterError,
  type Page,
  type PairDeviceInput,
  type PairedDevice,
  type RecordPageInput,
} from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { authorize } from "../access/authorize.ts";
import { refuseCredential } from "../access/credentials.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import { type App, type Ctx, SYSTEM } from "../kernel/context.ts";
import { sha256 } from "../kernel/digest.ts";
import { queryPage, toRecordPage } from "../kernel/record-pages.ts";
import { refuseStale, revisionOf } from "../kernel/revision.ts";
import { aliased, json, now, q } from "../kernel/sql.ts";
import { type DeviceRow, DEVICES, DEVICES_CHANGED, findDevices } from "./records.ts";

function grantsRevision({
  commands,
  agents,
  approvedAt,
}: Pick<DeviceRow, "commands" | "agents" | "approvedAt">): string {
  return revisionOf({ commands, agents, approvedAt });
}

function toDevice({ gatewayId, ...device }: DeviceRow): Device {
  return { ...device, online: gatewayId !== null, revision: grantsRevision(device) };
}

function noSuchDevice(id: string): never {
  throw new MusterError("not_found", `There is no device "${id}".`);
}

async function getDevice({ app }: Ctx, id: string): Promise<Device> {
  const [device] = await findDevices(app, (d) => d("d.id", "=", id));
  return device ? toDevice(device) : noSuchDevice(id);
}

export async function listDevices(ctx: Ctx, input: RecordPageInput = {}): Promise<Page<Device>> {
  authorize(ctx, "administer");
  const d = aliased<"devices", "d">();
  const name = d.fn<string>("lower", ["d.name"]);
  const devices = DEVICES.clearOrderBy().select(name.as("place"));
  const rows = await ctx.app.db.list(queryPage(input, devices, [name, d.ref("d.id")]));
  return toRecordPage(
    rows,
    input,
    ({ place: _place, ...row }) => toDevice(row),
    (row) => [row.place, row.id],
  );
}

export async function approveDevice(
  ctx: Ctx,
  { id, commands, agents, baseRevision }: GrantDeviceInput,
): Promise<Device> {
  authorize(ctx, "administer");
  const { name, offers } = await getDevice(ctx, id);
  const foreign = commands.find((command) => !offers.includes(command));
  if (foreign) throw new MusterError("invalid_request", `commands: "${name}" does not offer ${foreign}.`);
  for (const agentId of agents ?? []) requireAgent(ctx, agentId);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const [stored] = await tx.query(
      q.selectFrom("devices").select(["commands", "agents", "approvedAt"]).where("id", "=", id).forUpdate(),
    );
    refuseStale(`The device "${name}"`, baseRevision, grantsRevision(stored ?? noSuchDevice(id)));
    tx.write(
      q
        .updateTable("devices")
        .set((eb) => ({
          commands,
          approvedAt: eb.fn.coalesce("approvedAt", now),
          ...(agents !== undefined && { agents: json(agents) }),
        }))
        .where("id", "=", id),
    );
    writeAudit(ctx, tx, { action: "device.approve", target: id, arguments: { name, commands, agents } });
    tx.publish(DEVICES_CHANGED);
  });
  return getDevice(ctx, id);
}

/** Changes what an approved device may be asked. It never approves one. */
export async function grantDevice(ctx: Ctx, input: GrantDeviceInput): Promise<Device> {
  authorize(ctx, "administer");
  const { name, approvedAt } = await getDevice(ctx, input.id);
  if (!approvedAt) throw new MusterError("conflict", `"${name}" is not approved yet.`);
  return approveDevice(ctx, input);
}

export async function revokeDevice(ctx: Ctx, { id }: { id: string }): Promise<{ id: string }> {
  authorize(ctx, "administer");
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    const [device] = await tx.query(q.deleteFrom("devices").where("id", "=", id).returning("name"));
    writeAudit(ctx, tx, { action: "device.revoke", target: id, arguments: device ?? noSuchDevice(id) });
    tx.publish(DEVICES_CHANGED);
  });
  return { id };
}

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
    tx.write(q.deleteFrom("deviceInvites").where("expiresAt", "<=", now));
    tx.write(q.insertInto("deviceInvites").values({ codeHash: hashOf(code), expiresAt }));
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
      q
        .deleteFrom("deviceInvites")
        .where("codeHash", "=", hashOf(code))
        .where("expiresAt", ">", now)
        .returning("codeHash"),
    );
    if (used.length === 0) return false;
    const added = await tx.query(
      q
        .insertInto("devices")
        .values({ id: paired.id, name, tokenHash: sha256(paired.token), address, offers: commands, commands: [] })
        .onConflict((conflict) => conflict.doNothing())
        .returning("id"),
    );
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
  const [device] = await findDevices(app, (d) => d("d.tokenHash", "=", sha256(token)));
  return device ?? refuseCredential(app, address, "device", "This device is unknown or revoked.");
}
