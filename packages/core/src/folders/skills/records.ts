import type { InstalledSkill, Page, RecordPageInput } from "@muster/protocol";
import { queryPage, toRecordPage } from "../../kernel/record-pages.ts";
import { aliased, q, type RowOf } from "../../kernel/sql.ts";
import type { Reader } from "../../kernel/transaction.ts";

const INSTALLED = q.selectFrom("installedSkills").selectAll();

export async function pageOfInstalled(reader: Reader, input: RecordPageInput): Promise<Page<InstalledSkill>> {
  const name = aliased<"installedSkills", "installedSkills">().ref("installedSkills.name");
  const rows = await reader.query(queryPage(input, INSTALLED, [name, name]));
  return toRecordPage(rows, input, toInstalled, (row) => [row.name, row.name]);
}

function toInstalled({ origin, ...row }: RowOf<"installedSkills">): InstalledSkill {
  return { ...row, ...origin };
}

export async function findInstalled(reader: Reader, name: string): Promise<InstalledSkill | null> {
  const [row] = await reader.query(INSTALLED.where("name", "=", name));
  return row ? toInstalled(row) : null;
}
