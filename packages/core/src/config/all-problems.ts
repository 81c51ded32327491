// Reads a config to its end, so that one refusal names all its problems. Each part that is at fault is taken out of a
// copy, which is then read again.
import { type ConfigDocument, MusterError } from "@muster/protocol";
import { z } from "zod";
import { ConfigError, configError, describeAt, type Path, type Warn } from "./config-error.ts";
import { type ConfigFile, configSchema } from "./config-schema.ts";
import { type Env, prepareValues } from "./prepare-values.ts";
import { type Unused, unusedPart } from "./unused-parts.ts";

const MAX_NAMED = 50;
/** The characters that may be read again in all, so that a large config with many faults does not hold the event loop. */
const REREAD_CHARS = 600_000;

type Container = Record<PropertyKey, unknown>;

function isWithin(path: Path, outer: Path): boolean {
  return outer.every((key, depth) => String(path[depth]) === String(key));
}

/** Leaves out what is at these places, which are named as the config is written. `places` gets each list's old positions. */
function without(value: unknown, gone: Path[], places: WeakMap<object, number[]>): unknown {
  if (gone.length === 0 || typeof value !== "object" || value === null) return value;
  const kept = Object.entries(value).flatMap(([key, item]): [string, unknown][] => {
    const inner = gone.flatMap(([first, ...rest]) => (String(first) === key ? [rest] : []));
    return inner.some((rest) => rest.length === 0) ? [] : [[key, without(item, inner, places)]];
  });
  if (!Array.isArray(value)) return Object.fromEntries(kept);
  const list = kept.map(([, item]) => item);
  places.set(
    list,
    kept.map(([key]) => Number(key)),
  );
  return list;
}

/** Where a place in the shortened copy is in the config as it is written. */
function asWritten(value: unknown, [key, ...rest]: Path, places: WeakMap<object, number[]>): Path {
  if (key === undefined) return [];
  const place = (Array.isArray(value) ? places.get(value)?.[Number(key)] : undefined) ?? key;
  return [place, ...asWritten((value as Container | undefined)?.[key], rest, places)];
}

/** Throws `invalid_request` with one line that names each problem. A problem in a part that is not in use is a warning. */
export function readWhole<T>(
  written: ConfigDocument,
  env: Env,
  resolve: (file: ConfigFile, warn: Warn) => T,
): { value: T; warnings: string[] } {
  const warnings: string[] = [];
  let found: ConfigError[] = [];
  const warn: Warn = (path, message) => warnings.push(describeAt(path, message));
  const prepared = prepareValues(configSchema, written, [], env, warn, (error) => found.push(error));
  const problems: ConfigError[] = [];
  const unused: Unused[] = [];
  const gone: Path[] = [];

  /** False if nothing more could be taken out. */
  function takeOut(errors: ConfigError[]): boolean {
    const [before, earlier] = [gone.length, [...problems]];
    for (const error of errors) {
      const part = unusedPart(written, error.path);
      const isTakenOut = (path: Path): boolean => gone.slice(0, before).some((each) => isWithin(path, each));
      if (part && !isTakenOut(part.path)) {
        unused.push(part);
        gone.push(part.path);
        continue;
      }
      // What is missing only because it was taken out is no further problem.
      if (!earlier.some(({ path }) => isWithin(path, error.path))) problems.push(error);
      const path = isTakenOut(error.path) ? error.path.slice(0, -1) : error.path;
      if (path.length > 0 && !isTakenOut(path)) gone.push(path);
      if (problems.length > MAX_NAMED) return false;
    }
    return gone.length > before;
  }

  let rounds = Math.min(2 * MAX_NAMED, 3 + Math.floor(REREAD_CHARS / JSON.stringify(written).length));
  takeOut(found);
  do {
    const places = new WeakMap<object, number[]>();
    const copy = without(prepared, gone, places);
    const late: string[] = [];
    const locate = (path: Path): Path => asWritten(copy, path, places);
    const { data, error } = configSchema.safeParse(copy);
    found = (error?.issues ?? []).map(({ path, message }) => configError(locate(path), message));
    try {
      if (!data) continue;
      const value = resolve(data, (path, message) => late.push(describeAt(locate(path), message)));
      if (problems.length > 0) break;
      const told = unused.map(({ path, why }) => describeAt(path, `left out; ${why}`));
      const isKept = (line: string): boolean =>
        !unused.some(({ path }) => line.startsWith(`${z.core.toDotPath(path)}.`));
      return { value, warnings: [...new Set([...warnings.filter(isKept), ...told, ...late])] };
    } catch (thrown) {
      if (!(thrown instanceof ConfigError)) throw thrown;
      found = [configError(locate(thrown.path), thrown.reason)];
    }
  } while (takeOut(found) && --rounds > 0);
  throw refusal(problems.length > 0 ? problems : found, rounds === 0 || problems.length > MAX_NAMED);
}

function refusal(problems: ConfigError[], isCut: boolean): MusterError {
  const lines = [...new Set(problems.slice(0, MAX_NAMED).map(({ message }) => message))];
  if (lines.length === 1 && !isCut) return problems[0]!;
  const count = `${isCut ? "At least " : ""}${lines.length} problems`;
  return new MusterError("invalid_request", `${count}: ${lines.map((line, at) => `(${at + 1}) ${line}`).join(" ")}`);
}
