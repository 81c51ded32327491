import { type Device, type GrantDeviceInput, MusterError } from "@muster/protocol";
import { authorize } from "../access/authorize.ts";
import { requireAgent } from "../agents/find.ts";
import { writeAudit } from "../audit/record.ts";
import type { Ctx } from "../kernel/context.ts";
import { json, sql } from "../kernel/sql.ts";
import { type DeviceRow, DEVICES_CHANGED, findDevices } from "./records.ts";

function toDevice({ gatewayId, ...device }: DeviceRow): Device {
  return { ...device, online: gatewayId !== null };
}

function noSuchDevice(id: string): never {
  throw new MusterError("not_found", `There is no device "${id}".`);
}

async function getDevice({ app }: Ctx, id: string): Promise<Device> {
  const [device] = await findDevices(app, sql`d.id = ${id}`);
  return device ? toDevice(device) : noSuchDevice(id);
}

export async function listDevices(ctx: Ctx): Promise<{ items: Device[] }> {
  authorize(ctx, "administer");
  return { items: (await findDevices(ctx.app, sql`true`)).map(toDevice) };
}

export async function approveDevice(ctx: Ctx, { id, commands, agents }: GrantDeviceInput): Promise<Device> {
  authorize(ctx, "administer");
  const { name, offers } = await getDevice(ctx, id);
  const foreign = commands.find((command) => !offers.includes(command));
  if (foreign) throw new MusterError("invalid_request", `commands: "${name}" does not offer ${foreign}.`);
  for (const agentId of agents ?? []) requireAgent(ctx, agentId);
  await ctx.app.db.transaction(ctx.actor, async (tx) => {
    tx.write(sql`
      UPDATE devices SET commands = ${commands}, approved_at = coalesce(approved_at, now()),
        agents = CASE WHEN ${agents === undefined} THEN agents ELSE ${json(agents)}::json END
      WHERE id = ${id}`);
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
    const [device] = await tx.query<{ name: string }>(sql`DELETE FROM devices WHERE id = ${id} RETURNING name`);
    writeAudit(ctx, tx, { action: "device.revoke", target: id, arguments: device ?? noSuchDevice(id) });
    tx.publish(DEVICES_CHANGED);
  });
  return { id };
}
