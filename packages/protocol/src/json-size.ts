export interface JsonExcess {
  /** Completes "The JSON ...". */
  fault: string;
  rule: "limits.jsonDepth" | "limits.jsonValues";
}

export function tooManyValues(values: number, { jsonValues }: { jsonValues: number }): JsonExcess | null {
  return values > jsonValues ? { fault: `holds more than ${jsonValues} values`, rule: "limits.jsonValues" } : null;
}

/** Counts the commas outside strings in each piece of one JSON text. It has more values than that, and need not be parsed. */
export function commaCounter(): (piece: string) => number {
  let [quoted, escaped] = [false, false];
  return (piece) => {
    let commas = 0;
    for (let at = 0; at < piece.length; at++) {
      const character = piece[at];
      if (escaped) escaped = false;
      else if (character === '"') quoted = !quoted;
      else if (quoted) escaped = character === "\\";
      else if (character === ",") commas++;
    }
    return commas;
  };
}

/** JSON that is deep, or made of very many values, takes too long to validate, redact and store. */
export function jsonExcess(json: unknown, limits: { jsonDepth: number; jsonValues: number }): JsonExcess | null {
  const { jsonDepth, jsonValues } = limits;
  let values = 0;
  function visit(value: unknown, depth: number): JsonExcess | null {
    if (typeof value !== "object" || value === null) return null;
    if (depth === jsonDepth) return { fault: `is nested more than ${jsonDepth} deep`, rule: "limits.jsonDepth" };
    // Listing a large object's keys is the costly part, so it is done once.
    const keys = Array.isArray(value) ? null : Object.keys(value);
    values += (keys ?? (value as unknown[])).length;
    if (values > jsonValues) return tooManyValues(values, limits);
    for (const each of keys?.map((key) => (value as Record<string, unknown>)[key]) ?? (value as unknown[])) {
      const excess = visit(each, depth + 1);
      if (excess) return excess;
    }
    return null;
  }
  return visit(json, 0);
}
