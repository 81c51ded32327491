import { randomBytes } from "node:crypto";
import { proxySettings } from "@muster/network";
import { preloadModel } from "@muster/runtime";
import type { Logger } from "pino";
import { recordConfigChange, recordConfigRefusal } from "./config/changes.ts";
import { urlSecrets } from "./config/collect-secrets.ts";
import { syncHeartbeats } from "./automations/heartbeats.ts";
import { type ConfigFileOptions, openConfigFile } from "./config/config-file.ts";
import { openManagedConfig } from "./config/managed/source.ts";
import { modelSources } from "./agents/find.ts";
import { followModelHealth } from "./agents/model-health.ts";
import { admitAgents } from "./config/succession.ts";
import { startBusRelay } from "./kernel/bus-relay.ts";
import { Bus } from "./kernel/bus.ts";
import type { Config } from "./kernel/config.ts";
import { resolveConnection } from "./kernel/connection.ts";
import { type App, SYSTEM } from "./kernel/context.ts";
import { explainDenial, refuseSharedSessions } from "./kernel/database-access.ts";
import { Database } from "./kernel/database.ts";
import { sha256 } from "./kernel/digest.ts";
import { logFailure } from "./kernel/failures.ts";
import { trackLiveRuns } from "./kernel/live-runs.ts";
import { migrate } from "./kernel/migrate.ts";
import { createRedactor } from "./kernel/redaction/redactor.ts";
import { createSecretMask } from "./kernel/redaction/secret-mask.ts";
import { Vault } from "./kernel/vault.ts";
import { followSecrets } from "./secrets/store.ts";
import { ensureMainSessions } from "./sessions/create.ts";
import { followSkills } from "./skills/installed.ts";
import { toolNames } from "./tools/names.ts";
import { startConfinement } from "./tools/confinement.ts";
import { startSandboxes } from "./tools/sandboxes.ts";
import { migrateQueue, startWorker, type Worker } from "./worker/worker.ts";

export interface CoreOptions {
  version: string;
  env: Record<string, string | undefined>;
  log: Logger;
  databaseUrl: string;
  /** For a database that this gateway runs. */
  diskIsFull: (() => Promise<boolean>) | undefined;
  migrationsDir: string;
  configPath: string | null;
  restart: App["restart"];
  home: { path: string; id: string; adminKey: string; secret: string; protectedPaths: string[] };
}

export interface Core extends AsyncDisposable {
  app: App;
  /** Apart from opening, so that a gateway that cannot get its port takes no work. */
  startWorker(): Promise<Worker>;
}

/** Reads the config, and connects to the database and migrates it. */
export async function openCore(options: CoreOptions): Promise<Core> {
  const { version, env, log, databaseUrl, configPath, home } = options;
  await using stack = new AsyncDisposableStack();
  const bus = new Bus();
  const connection = await resolveConnection(databaseUrl, env);
  const db = stack.adopt(new Database(connection, bus, options.diskIsFull), (each) => each.pool.end());
  if (!options.diskIsFull) await refuseSharedSessions(db.pool);
  await migrate(db.pool, options.migrationsDir, home.secret)
    .then(() => migrateQueue(db))
    .catch((error: unknown) => explainDenial(db.pool, error));

  // A secret that leaves the config is still in old transcripts, so it stays masked.
  const { http, https } = proxySettings() ?? {};
  const secrets = new Set([home.adminKey, home.secret, ...urlSecrets(`${databaseUrl} ${http?.href} ${https?.href}`)]);
  function adopt(next: Config): Pick<App, "redactor" | "secrets"> {
    for (const warning of next.warnings) log.warn(`Config: ${warning}`);
    return masksWith(next.secrets, next);
  }
  function masksWith(values: string[], { redactPatterns }: Config): Pick<App, "redactor" | "secrets"> {
    for (const value of values) secrets.add(value);
    return {
      redactor: createRedactor({ secrets: [...secrets], patterns: redactPatterns }),
      secrets: createSecretMask([...secrets], home.secret),
    };
  }
  const applyConfig = (): Promise<unknown> =>
    Promise.all([ensureMainSessions(app).then(() => syncHeartbeats(app)), recordConfigChange(app)]);
  const vault = new Vault(home.secret);
  const watch: Omit<ConfigFileOptions, "path"> = {
    env,
    home: home.path,
    toolNames,
    onChange(next) {
      masks = adopt(next);
      log.info("Config reloaded");
      applyConfig().catch((error: unknown) => logFailure(app, "Could not record the config change", error));
    },
    onError(message) {
      log.error(`Config change refused; the last good config keeps serving. ${masks.redactor.text(message)}`);
      recordConfigRefusal(app, message).catch((error: unknown) =>
        logFailure(app, "Could not record the refusal", error),
      );
    },
  };
  const config = configPath
    ? await openConfigFile({
        ...watch,
        path: configPath,
        admit: (next) => db.transaction(SYSTEM, (tx) => admitAgents(tx, next, "file")),
      })
    : await openManagedConfig({ ...watch, db, bus, vault });
  stack.defer(() => config.close());
  if (!configPath) await db.transaction(SYSTEM, (tx) => admitAgents(tx, config.current, "stored"));
  let masks = adopt(config.current);

  const onStop = new AsyncDisposableStack();
  const app: App = {
    gatewayId: `gw-${randomBytes(6).toString("hex")}`,
    version,
    db,
    bus,
    config,
    toolNames,
    log,
    env,
    vault,
    homePath: home.path,
    adminKeyHash: sha256(home.adminKey),
    protectedPaths: [...home.protectedPaths, ...(configPath ? [configPath] : [])],
    live: trackLiveRuns(bus),
    onStop: (action) =>
      onStop.defer(() => Promise.try(action).catch((error: unknown) => logFailure(app, "Clean-up failed", error))),
    restart: options.restart,
    mask(values) {
      if (!values.every((value) => secrets.has(value))) masks = masksWith(values, config.current);
    },
    get redactor() {
      return masks.redactor;
    },
    get secrets() {
      return masks.secrets;
    },
  };
  followModelHealth(app);
  const [relay] = await Promise.all([startBusRelay(app, connection), applyConfig()]);
  stack.defer(() => relay.close());
  await Promise.all([followSecrets(app), followSkills(app)]);

  stack.use(onStop);

  const owned = stack.move();
  return {
    app,
    async startWorker() {
      const worker = await startWorker(app, home.id, relay);
      startSandboxes(app);
      startConfinement(app);
      const model = config.current.agents.get(config.current.defaultAgentId)?.model;
      // A model that cannot load says so in the first run's task.
      if (model) setTimeout(() => void preloadModel(model, modelSources(app)).catch(() => {}), 50).unref();
      return worker;
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
