import { type Context, createContext, Script } from "node:vm";

/** Calls with no `await` between them share this: a value's many strings cost as one, and never use up another's time. */
const SHARED_MS = 50;
const LEAST_MS = 2;

let sharedLeft: number | undefined;
let runner: { script: Script; context: Context } | undefined;

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/**
 * Runs code whose cost Muster cannot bound, such as another's regular expression, and returns null if it had to be
 * stopped. It can be stopped anywhere, so it must change nothing that outlives it. `ownMs` is what its input needs.
 */
export function withinCpuTime<T extends NonNullable<unknown>>(work: () => T, ownMs = 0): T | null {
  if (sharedLeft === undefined) queueMicrotask(() => (sharedLeft = undefined));
  sharedLeft ??= SHARED_MS;
  const allowed = Math.ceil(LEAST_MS + ownMs + sharedLeft);
  const { script, context } = (runner ??= { script: new Script("work()"), context: createContext() });
  const start = cpuMs();
  context["work"] = work;
  try {
    // The timeout is by the clock, so on a busy machine it can pass before the work has had its share of the processor.
    for (let timeout = allowed; ; timeout *= 2) {
      const before = cpuMs();
      try {
        return script.runInContext(context, { timeout }) as T;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
        if (cpuMs() - before > allowed / 2) return null;
      }
    }
  } finally {
    context["work"] = undefined;
    sharedLeft = Math.max(0, sharedLeft - Math.max(0, cpuMs() - start - ownMs));
  }
}
