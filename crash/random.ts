import { hash } from "node:crypto";

/** A number in [0, 1) that depends on nothing but its arguments, and so not on the order in which things happen. */
export function chance(seed: number, ...names: (string | number)[]): number {
  return hash("sha256", [seed, ...names].join(" "), "buffer").readUInt32BE() / 2 ** 32;
}

export function pick<T>(items: readonly T[], seed: number, ...names: (string | number)[]): T {
  return items[Math.floor(chance(seed, ...names) * items.length)]!;
}
