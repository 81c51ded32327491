import { setTimeout as sleep } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type pg from "pg";
import { type App, SYSTEM } from "./context.ts";
import { q } from "./sql.ts";

const REJOIN_POLL_MS = 100;
const REJOIN_TRIES = 50;

/** The gateway that holds a resource. If none does, it is now this one. With `steal`, it is this one regardless. */
export async function claimResource(app: App, kind: string, key: string, steal = false): Promise<string> {
  const claim = q
    .insertInto("resourceOwners")
    .values({ kind, key, gatewayId: app.gatewayId })
    .onConflict((taken) =>
      taken
        .columns(["kind", "key"])
        .doUpdateSet(({ ref }) => ({ gatewayId: ref(steal ? "excluded.gatewayId" : "resourceOwners.gatewayId") })),
    )
    .returning("gatewayId as id");
  for (let tries = 0; tries < REJOIN_TRIES; tries++) {
    try {
      // A resource belongs to its session or its gateway, and outlives the task that first needed it.
      const [owner] = await app.db.transaction(SYSTEM, (tx) => tx.query(claim));
      return owner?.id ?? app.gatewayId;
    } catch (error) {
      if ((error as pg.DatabaseError).constraint !== "resource_owners_gateway_id_fkey") throw error;
      // This gateway was taken for dead while it stalled. Its next heartbeat makes it a member again.
      await sleep(REJOIN_POLL_MS);
    }
  }
  throw new MusterError("unavailable", "This gateway was taken for dead, and has not yet rejoined the fleet.");
}

/** Null once its gateway has released it, stopped or been found dead. */
export async function ownerOf(app: App, kind: string, key: string): Promise<string | null> {
  const [owner] = await app.db.query(
    q.selectFrom("resourceOwners").select("gatewayId as id").where("kind", "=", kind).where("key", "=", key),
  );
  return owner?.id ?? null;
}

export async function releaseResource(app: App, kind: string, key: string): Promise<void> {
  const release = q.deleteFrom("resourceOwners").where((owner) => owner.and({ kind, key, gatewayId: app.gatewayId }));
  await app.db.transaction(SYSTEM, async (tx) => tx.write(release));
}
