import { v5 as namedUuid, v7 as uuid } from "uuid";
import type { Ctx, KeyActor } from "./context.ts";

/** The id of a new record. An API key that repeats an `idempotencyKey` gets the same one, and so makes no second record. */
export function newIdFor({ actor }: Ctx<KeyActor>, idempotencyKey: string | undefined): string {
  return idempotencyKey ? namedUuid(JSON.stringify([actor.grant.id, idempotencyKey]), namedUuid.URL) : uuid();
}
