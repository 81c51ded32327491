export const QUICK = process.argv.includes("--quick");

/** A published figure uses `full`. `quick` is for comparing two versions of the code. */
export function size(full: number, quick: number): number {
  return QUICK ? quick : full;
}
