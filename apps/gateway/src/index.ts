import { once } from "node:events";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { type Core, issueLinkToken, logFailure, openCore, type Worker } from "@muster/core";
import { hideProxyVariables, setUpNetwork } from "@muster/network";
import { lockPath } from "./host/file-lock.ts";
import { openHome } from "./host/home.ts";
import { bundleDir, migrationsDir, version } from "./host/install-paths.ts";
import { noteOutsidePaths } from "./host/outside-paths.ts";
import { startPostgres } from "./host/postgres.ts";
import { readSettings, type Settings } from "./host/settings.ts";
import { StartError } from "./host/start-error.ts";
import { createLog } from "./log.ts";
import { startServer } from "./server.ts";
import { explainListenFailure, explainOpenFailure } from "./start-failures.ts";

export { backUp } from "./host/backup.ts";
export { restore } from "./host/restore.ts";
export { rotateSecret } from "./host/rotate-secret.ts";
export { installService } from "./host/service.ts";
export type { AppRouter } from "./trpc/router.ts";

const DRAIN_SECONDS = 10;

/** Serves until SIGINT or SIGTERM, and resolves once everything has stopped. */
export async function runGateway(given: NodeJS.ProcessEnv): Promise<void> {
  // V8 would let the heap grow to four times what is in use before it collects. Twice costs no time that shows.
  setFlagsFromString("--heap-growing-percent=100");
  const env = { ...given };
  const stop = stopSignals();
  const settings = readSettings(env);
  // Held until this process ends, so that no set-up removes a chunk that it has yet to load. Where the folder is missing
  // or cannot be locked, no set-up prunes it either.
  await lockPath(bundleDir, 5000, "shared").catch(() => {});
  await using stack = new AsyncDisposableStack();
  const home = stack.adopt(await openHome(settings), (each) => each.release());
  await setUpNetwork(env, join(home.path, "authorities.pem")).catch((error: Error) => {
    throw new StartError(error.message);
  });
  const postgres: { url: string; diskIsFull?: () => Promise<boolean> } = settings.databaseUrl
    ? { url: settings.databaseUrl }
    : stack.adopt(await startPostgres(home), (each) => each.stop());
  // Only now, since installing Postgres needs them.
  hideProxyVariables();
  const log = createLog();
  let { port } = settings;
  for (let restarting = true; restarting && !stop.asked.aborted;) {
    const restart = new AbortController();
    const { configPath } = settings;
    const database = { databaseUrl: postgres.url, diskIsFull: postgres.diskIsFull, migrationsDir };
    const options = { version, env, log, ...database, configPath, home };
    await using core = await openCore({ ...options, restart: () => restart.abort() }).catch((error: unknown) =>
      explainOpenFailure(error, settings),
    );
    noteOutsidePaths(core.app);
    port = await serve(core, { ...settings, port }, { ...stop, asked: AbortSignal.any([stop.asked, restart.signal]) });
    restarting = restart.signal.aborted;
  }
}

interface Stop {
  asked: AbortSignal;
  insisted: AbortSignal;
}

/** Serves until a stop is asked for, and drains. Returns the port that it had. */
async function serve(core: Core, settings: Settings, stop: Stop): Promise<number> {
  const { app } = core;
  using stack = new DisposableStack();
  const onRejection = (error: unknown): void => logFailure(app, "Unhandled rejection", error);
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", onRejection);

  let worker: Worker | null = null;
  const notReady = (): string | null => {
    if (!worker || stop.asked.aborted) return `The gateway is ${worker ? "stopping" : "starting"}.`;
    return worker.problem;
  };
  const { host, port } = settings;
  const server = await startServer(app, { host, port }, notReady).catch((error: unknown) =>
    explainListenFailure(error, settings),
  );
  stack.defer(() => server.close());
  const [started, token] = await Promise.all([core.startWorker(), issueLinkToken(app, app.adminKeyHash)]);
  worker = started;
  const url = `http://${displayHost(host)}:${server.port}`;
  console.log(`Muster is ready at ${url}\nSign in (works once): ${url}/auth/link?token=${token}`);

  if (!stop.asked.aborted) await once(stop.asked, "abort");
  server.stopListening();
  const wasBusy = worker.busy > 0;
  if (wasBusy)
    console.log(
      `Stopping. Running work gets ${DRAIN_SECONDS} s, and resumes later if it needs more. Interrupt again to stop now.`,
    );
  await worker
    .drain(AbortSignal.any([stop.insisted, AbortSignal.timeout(DRAIN_SECONDS * 1000)]))
    .catch((error: unknown) => logFailure(app, "Could not hand the work back; it resumes at the next start", error));
  // The last replies are still on their way out.
  if (wasBusy) await sleep(100);
  return server.port;
}

function stopSignals(): Stop {
  const ask = new AbortController();
  const insist = new AbortController();
  let firstAt = Infinity;
  const onSignal = (): void => {
    // One Ctrl-C can arrive twice: from the terminal, and again through npm or the launcher.
    if (performance.now() - firstAt > 300) insist.abort();
    firstAt = Math.min(firstAt, performance.now());
    ask.abort();
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  return { asked: ask.signal, insisted: insist.signal };
}

function displayHost(host: string): string {
  if (host === "0.0.0.0" || host === "::") return "localhost";
  return isIPv6(host) ? `[${host}]` : host;
}
