import type { Task } from "@muster/client";
import { oneLine, safeJson } from "./safe-text.ts";
import { note, print } from "./terminal.ts";

export type Columns<Row> = Record<string, (row: Row) => unknown>;

function cell(value: unknown): string {
  if (value === null || value === undefined || value === "") return "-";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(cell).join(", ") || "-";
  return typeof value === "string" ? oneLine(value) : safeJson(value);
}

function printRows(rows: string[][]): void {
  const widths: number[] = [];
  for (const row of rows) row.forEach((text, at) => (widths[at] = Math.max(widths[at] ?? 0, text.length)));
  const line = (row: string[]): string => row.map((text, at) => text.padEnd(widths[at] ?? 0)).join("  ");
  print(rows.map((row) => line(row).trimEnd()).join("\n"));
}

export function printTable<Row>(page: { items: Row[]; nextCursor?: string | null }, columns: Columns<Row>): void {
  if (page.items.length === 0) return note("None.");
  const cells = page.items.map((row) => Object.values(columns).map((column) => cell(column(row))));
  printRows([Object.keys(columns).map((name) => name.toUpperCase()), ...cells]);
  if (page.nextCursor) note(`There are more. Add: --cursor ${page.nextCursor}`);
}

export function printFields(fields: object): void {
  printRows(Object.entries(fields).map(([name, value]) => [name, cell(value)]));
}

/** In UTC, to the second. */
export function time(iso: string | null): string | null {
  return iso && `${iso.slice(0, 19)}Z`;
}

export function dollars({ cost, usage }: Pick<Task, "cost" | "usage">): string {
  return `${usage.estimated ? "~" : ""}$${cost.toFixed(4)}`;
}

export function shorten(text: string, length = 60): string {
  const characters = [...oneLine(text.slice(0, length * 8))];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}
