// What a skill may hold. It needs no schema, so the CLI can load it quickly.
export const SKILL_LIMITS = { files: 1000, bytes: 10_000_000 } as const;

/** Folders that are never part of a skill. */
export function isSkillClutter(path: string): boolean {
  return /(?:^|\/)(?:\.git|node_modules|__pycache__|\.venv|\.DS_Store|\.env)(?:\/|$)/i.test(path);
}
