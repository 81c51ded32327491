import type { DeviceCall } from "@muster/protocol";
import type { ExpressionBuilder, InferResult } from "kysely";
import type { App } from "../kernel/context.ts";
import { aliased, type Condition, q, type Tables } from "../kernel/sql.ts";

/** The kind of resource that a device's stream is. */
export const STREAM = "device";
export const DEVICES_CHANGED = { topic: "changed", key: "devices" } as const;

export const DEVICES = q
  .selectFrom("devices as d")
  .leftJoin("resourceOwners as o", (on) => on.on("o.kind", "=", STREAM).onRef("o.key", "=", "d.id"))
  .select([
    "d.id",
    "d.name",
    "d.address",
    "d.offers",
    "d.commands",
    "d.agents",
    "d.pairedAt",
    "d.approvedAt",
    "o.gatewayId",
  ])
  .orderBy((eb) => eb.fn("lower", ["d.name"]));

/** `gatewayId` is the gateway that holds its stream, if it is online. */
export type DeviceRow = InferResult<typeof DEVICES>[number];

export function findDevices(
  app: App,
  where?: (d: ExpressionBuilder<Tables & { d: Tables["devices"] }, "d">) => Condition,
): Promise<DeviceRow[]> {
  return app.db.query(where ? DEVICES.where(where(aliased<"devices", "d">())) : DEVICES);
}

/** A device that waits for approval has no commands. */
export function permits(device: DeviceRow, { command, agentId }: Pick<DeviceCall, "command" | "agentId">): boolean {
  return device.commands.includes(command) && (device.agents?.includes(agentId) ?? true);
}
