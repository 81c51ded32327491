// The types that the Prisma schema names for its columns, in `@kyselyType`. Nothing here is used at run time.
import type { ColumnType } from "kysely";

export type * from "@muster/protocol";
export type { Rights, Voice } from "./context.ts";
/* oxlint-disable no-restricted-imports -- A column's type belongs to the code that owns its table. */
export type {
  CallAhead,
  FolderSource,
  KeptFile,
  ModelWait,
  Parked,
  PromptPart,
  Replay,
  RunInput,
} from "../tasks/records.ts";
export type { NotificationBody, StoredType } from "../notifications/record.ts";
export type { WebhookEvent } from "../webhooks/outbox.ts";

/** What `json` makes of a value. A plain string will not do in its place. */
export type JsonText<T> = string & { readonly json: T };
export type Json<T> = ColumnType<T, JsonText<T>, JsonText<T>>;
/** Read as an ISO string in UTC. */
export type Time = ColumnType<string, Date | string, Date | string>;
