export interface JsonExcess {
  /** Completes "The JSON ...". */
  fault: string;
  rule: "limits.jsonDepth" | "limits.jsonValues";
}

/** Parsing JSON that is deep, or made of very many values, is safe. Validating, redacting or storing it is not. */
export function jsonExcess(json: unknown, limits: { jsonDepth: number; jsonValues: number }): JsonExcess | null {
  const { jsonDepth, jsonValues } = limits;
  let values = 0;
  function visit(value: unknown, depth: number): JsonExcess | null {
    if (typeof value !== "object" || value === null) return null;
    if (depth === jsonDepth) return { fault: `is nested more than ${jsonDepth} deep`, rule: "limits.jsonDepth" };
    // Listing a large object's keys is the costly part, so it is done once.
    const keys = Array.isArray(value) ? null : Object.keys(value);
    values += (keys ?? (value as unknown[])).length;
    if (values > jsonValues) return { fault: `holds more than ${jsonValues} values`, rule: "limits.jsonValues" };
    for (const each of keys?.map((key) => (value as Record<string, unknown>)[key]) ?? (value as unknown[])) {
      const excess = visit(each, depth + 1);
      if (excess) return excess;
    }
    return null;
  }
  return visit(json, 0);
}
