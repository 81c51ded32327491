import type { DeviceEvent } from "@muster/protocol";
import { type App, perApp } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { claimResource, releaseResource } from "../kernel/ownership.ts";
import { remote } from "../kernel/remote.ts";
import { anyOf } from "../kernel/sql.ts";
import { type Answer, Link, offline, type OpenCall } from "./link.ts";
import { type DeviceRow, DEVICES_CHANGED, findDevices, STREAM } from "./records.ts";

const linksOf = perApp((app) => {
  const links = new Map<string, Link>();
  let last: Promise<unknown> = Promise.resolve();
  let reviewDue = false;

  /** Claims, releases and reviews take turns, so that an old stream's end cannot undo its successor's claim. */
  function inTurn(step: () => Promise<void>): Promise<void> {
    const done = last.then(step);
    last = done.catch(() => {});
    return done;
  }

  async function review(): Promise<void> {
    reviewDue = false;
    const rows = await findDevices(app, (d) => d("d.id", "=", anyOf([...links.keys()])));
    const devices = new Map(rows.map((device) => [device.id, device]));
    for (const [id, link] of links) {
      const device = devices.get(id);
      if (!device) link.close("revoked");
      else if (device.gatewayId === app.gatewayId) link.update(device);
      else link.close(device.gatewayId ? "replaced" : undefined);
    }
  }

  function reviewSoon(): void {
    if (reviewDue || links.size === 0) return;
    reviewDue = true;
    // If the grants cannot be read, every stream ends, and its device connects again.
    inTurn(review).catch(() => links.forEach((link) => link.close()));
  }

  app.bus.on("changed", "devices", reviewSoon);
  app.bus.on("resync", null, reviewSoon);
  for (const each of [askLink, acceptOnLink, settleOnLink]) each.serve(app);
  return { links, inTurn };
});

/** The device is online while this runs. Its newest stream wins, on whichever gateway. */
export async function* followDevice(app: App, device: DeviceRow, signal: AbortSignal): AsyncGenerator<DeviceEvent> {
  const { links, inTurn } = linksOf(app);
  const { id } = device;
  const link = new Link(device);
  signal.throwIfAborted();
  signal.addEventListener("abort", () => link.close());
  try {
    await inTurn(async () => {
      links.get(id)?.close("replaced");
      links.set(id, link);
      await claimResource(app, STREAM, id, true);
      app.bus.publish(DEVICES_CHANGED);
    });
    yield* link.events();
  } finally {
    link.close();
    await inTurn(async () => {
      if (links.get(id) !== link) return;
      links.delete(id);
      await releaseResource(app, STREAM, id);
      app.bus.publish(DEVICES_CHANGED);
    }).catch((error: unknown) => app.db.pool.ending || logFailure(app, "Could not mark a device offline", error));
  }
}

export const askLink = remote<{ device: DeviceRow; call: OpenCall; seconds: number }, Answer>(
  "device.ask",
  async (app, { device, call, seconds }, signal) => {
    const link = linksOf(app).links.get(device.id);
    if (!link) throw offline(device.name);
    return link.ask(call, seconds, signal);
  },
);

export const acceptOnLink = remote<{ deviceId: string; id: string }, OpenCall | null>(
  "device.accept",
  async (app, { deviceId, id }) => linksOf(app).links.get(deviceId)?.accept(id) ?? null,
);

export const settleOnLink = remote<{ deviceId: string; id: string; answer: Answer }, boolean>(
  "device.settle",
  async (app, { deviceId, id, answer }) => linksOf(app).links.get(deviceId)?.settle(id, answer) ?? false,
);
