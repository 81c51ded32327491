const TEXT_CHECK = /^(cases\.expect\.)?(equals|contains|notContains)$/;

/**
 * A visitor of YAML's scalars, for a set or for a case's checks. YAML reads `contains: 19.90` as 19.9 and `0042` as 42, which
 * would check for another text than the one that was written.
 */
export function keepChecksAsWritten(
  _key: unknown,
  scalar: { value: unknown; source?: string },
  ancestors: readonly object[],
): void {
  if (typeof scalar.value !== "number" && typeof scalar.value !== "boolean") return;
  const keys = ancestors.flatMap((each) => (each as { key?: { source?: string } }).key?.source ?? []);
  if (TEXT_CHECK.test(keys.filter((key) => key !== "<<").join("."))) scalar.value = scalar.source;
}
