import { z } from "zod";

/** Marks keys of OpenClaw's that Muster knows and does not act on. */
export const foreignKeys = z.registry<{ message: string; refused: boolean; partly?: true }>();

export const NOT_SUPPORTED = "Muster does not have this setting; it is ignored";

function mark<K extends string>(keys: K[], message: string, refused: boolean): Record<K, z.ZodOptional> {
  const schema = (refused ? z.never() : z.unknown()).optional().describe(message);
  foreignKeys.add(schema, { message, refused });
  return Object.fromEntries(keys.map((key) => [key, schema])) as Record<K, typeof schema>;
}

/** Keys that are safe to leave out. Each gets a warning. */
export function ignored<K extends string>(keys: K[], message: string = NOT_SUPPORTED): Record<K, z.ZodOptional> {
  return mark(keys, message, false);
}

/** Restrictions that Muster cannot enforce. Each is an error, since running without it would grant more than was meant. */
export function refused<K extends string>(keys: K[], remedy: string): Record<K, z.ZodOptional> {
  return mark(keys, `Muster cannot enforce this restriction; ${remedy}`, true);
}

/** A block of which Muster acts only on the restrictions in `shape`. The rest is left out, with one warning. */
export function partly<Shape extends z.ZodRawShape>(shape: Shape, message: string): z.ZodOptional<z.ZodObject<Shape>> {
  const schema = z.object(shape).optional().describe(message);
  foreignKeys.add(schema, { message, refused: false, partly: true });
  return schema;
}
