import type { Usage } from "@muster/protocol";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function formatCount(count: number): string {
  return compact.format(count);
}

export function formatCost(dollars: number): string {
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  return `$${dollars.toFixed(dollars === 0 || dollars >= 1 ? 2 : 4)}`;
}

/** Their total cost, with "~" if some of it is an estimate. */
export function formatSpend(...items: { cost: number; usage: Usage }[]): string {
  const mark = items.some(({ usage }) => usage.estimated) ? "~" : "";
  return mark + formatCost(items.reduce((sum, { cost }) => sum + cost, 0));
}

/** For a noun that takes an s. */
export function formatBytes(bytes: number): string {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))}ms`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10}s`;
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function formatRelative(at: number, now: number): string {
  const minutes = Math.round(Math.abs(at - now) / 60_000);
  if (minutes === 0) return "now";
  const hours = Math.round(minutes / 60);
  const span = minutes < 60 ? `${minutes}m` : hours < 24 ? `${hours}h` : `${Math.round(hours / 24)}d`;
  return at < now ? `${span} ago` : `in ${span}`;
}

export function formatTime(at: string): string {
  // It can come from the address.
  if (Number.isNaN(Date.parse(at))) return at;
  return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** `timed_out` reads as "timed out". */
export function words(name: string): string {
  return name.replaceAll("_", " ");
}

export function wordOptions(values: readonly string[]): { value: string; label: string }[] {
  return values.map((value) => ({ value, label: words(value) }));
}
