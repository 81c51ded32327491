import * as z from "zod";
import { sessionKeySchema } from "./common.ts";

export const SHARE_LEVELS = ["read", "write"] as const;
export type ShareLevel = (typeof SHARE_LEVELS)[number];

/** With whom a session is shared, and what the caller may do in it. */
export interface Sharing {
  mayWrite: boolean;
  mayShare: boolean;
  /** `with` is `person:<id>` or `team:<id>`. */
  items: { with: string; name: string; level: ShareLevel }[];
}

export const shareInput = z.strictObject({
  sessionKey: sessionKeySchema,
  /** `person:<id>` or `team:<id>`. */
  with: z.string().regex(/^(person|team):[\w-]{1,100}$/, "choose a person or a team, as person:<id> or team:<id>"),
  /** Null takes the share back. */
  level: z.enum(SHARE_LEVELS).nullable(),
});
export type ShareInput = z.output<typeof shareInput>;
