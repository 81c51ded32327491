import * as z from "zod";

export const agentIdSchema = z
  .string()
  .regex(/^[\w-]{1,64}$/, "an agent id is 1 to 64 letters, digits, - or _")
  .toLowerCase();

export const sessionKeySchema = z
  .string()
  .min(1)
  .max(255)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "a session key holds no control characters");

export const nameSchema = z
  .string()
  .trim()
  .min(1)
  .max(100)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "a name holds no control characters");

export const idSchema = z
  .string()
  .min(1)
  .max(100)
  .regex(/^[^\0]*$/, "an id holds no NUL");
export const byIdInput = z.object({ id: idSchema });
/** The `revision` that was read. If it is given, the write is refused when the stored one is another. */
export const baseInput = {
  /** The `revision` that was read. If it has changed, the write is refused. */
  baseRevision: z.string().max(100).optional(),
};
export const idempotencyKeySchema = z.string().min(1).max(255);
/** A day inside the years that both JavaScript and Postgres write with four digits. */
export const timeSchema = z.iso
  .datetime({ offset: true })
  .refine((time) => time >= "0001-01-02" && time < "9999-12-31", "a time lies between the years 1 and 9999")
  .refine((time) => !/[+-](1[6-9]|2\d):\d\d$/.test(time), "no time zone is 16 hours or more from UTC");

export const timeZoneSchema = z
  .string()
  .max(100)
  .refine((timeZone) => {
    try {
      return Boolean(new Intl.DateTimeFormat("en", { timeZone }));
    } catch {
      return false;
    }
  }, "not a time zone. Use an IANA name, such as Europe/Berlin");

/** A position in a sequence that only grows: an event's number, or a row's. */
export const positionSchema = z.string().regex(/^\d{1,15}$/, "not a cursor that this gateway gave out");

export const pageInput = {
  /** The size of a page. */
  limit: z.int().min(1).max(200).default(50),
  /** The `nextCursor` of the page before. */
  cursor: positionSchema.nullish(),
};

export interface Page<T> {
  items: T[];
  nextCursor: string | null;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** Some of it, and so of the cost, is an estimate: a provider reported none, or a call was stopped before it could. */
  estimated?: true;
}
