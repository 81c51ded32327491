import type { InstalledSkill } from "@muster/protocol";
import { q } from "../../kernel/sql.ts";
import type { Reader } from "../../kernel/transaction.ts";

export async function readInstalled(reader: Reader, name?: string): Promise<InstalledSkill[]> {
  const all = q.selectFrom("installedSkills").selectAll().orderBy("name");
  const rows = await reader.query(name === undefined ? all : all.where("name", "=", name));
  return rows.map(({ origin, ...row }) => ({ ...row, ...origin }));
}

export async function findInstalled(reader: Reader, name: string): Promise<InstalledSkill | null> {
  return (await readInstalled(reader, name))[0] ?? null;
}
