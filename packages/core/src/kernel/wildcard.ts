/**
 * `parts` is a pattern split at each `*`. The leftmost place for each literal part is always the best one, so nothing
 * backtracks.
 */
export function matchesWildcard(parts: string[], name: string): boolean {
  const first = parts[0] ?? "";
  if (parts.length === 1) return name === first;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts.slice(1, -1)) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.slice(position).endsWith(parts.at(-1) ?? "");
}
