import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createKeyInput, type CreateKeyInput, type TeamRole } from "@muster/protocol";
import { pino } from "pino";
import { afterAll, inject } from "vitest";
import { migrationsDir, version } from "../../../../apps/gateway/src/host/install-paths.ts";
import type { Config } from "../../../../e2e/support/config.ts";
import { createDatabase } from "../../../../e2e/support/database.ts";
import { ownKeyHash } from "../../src/access/key-records.ts";
import { authenticate, createKey, createPerson, createTeam, findByKeyHash, openCore } from "../../src/index.ts";

const ADMIN_KEY = "the-admin-key-of-the-core-tests";

interface Options {
  /** As a config file would have it. Without one, the config is managed in the database. */
  config?: Config;
  /** Without a worker, accepted work stays queued. */
  worker?: boolean;
}

/**
 * Core on a database of its own, with no gateway, until the file's last test. Call it at the top of the file.
 * A verb takes its input as a face has parsed it, so where the schema has defaults, pass `schema.parse({ ... })`.
 */
export async function startCore({ config, worker = false }: Options = {}) {
  const stack = new AsyncDisposableStack();
  afterAll(() => stack.disposeAsync());
  const path = stack.adopt(await mkdtemp(join(tmpdir(), "muster-")), (each) => rm(each, { recursive: true }));
  const configPath = config ? join(path, "muster.json5") : null;
  if (configPath) await writeFile(configPath, JSON.stringify(config));
  const core = stack.use(
    await openCore({
      version,
      env: { PATH: process.env.PATH },
      log: pino({ level: "error" }),
      databaseUrl: await createDatabase(inject("database")),
      diskIsFull: undefined,
      migrationsDir,
      configPath,
      restart: () => needsGateway("A restart"),
      home: { path, id: path, adminKey: ADMIN_KEY, secret: inject("secret"), protectedPaths: [] },
    }),
  );
  // Vitest compiles Prisma Client on first use, which on a busy machine takes longer than a transaction may be idle.
  await core.app.db.orm();
  if (worker) stack.adopt(await core.startWorker(), (each) => each.drain(AbortSignal.abort()));
  const ctxOf = (secret: string) => authenticate(core.app, { kind: "key", secret }, "127.0.0.1");
  const admin = await ctxOf(ADMIN_KEY);
  let keys = 0;
  /** A person's ctx, with the rights that they have at this moment, as a new request would have. */
  async function asPerson(id: string) {
    const { actor } = (await findByKeyHash(core.app, ownKeyHash(id)))!;
    return { app: core.app, actor, id };
  }
  return {
    asPerson,
    newTeam: (name: string, agents = ["main"]) => createTeam(admin, { name, agents }),
    /** The ctx of a new person in these teams. It also has their `id`. */
    async newPerson(name: string, ...roles: [team: { id: string }, role: TeamRole][]) {
      const teams = roles.map(([team, role]) => ({ teamId: team.id, role }));
      return asPerson((await createPerson(admin, { name, admin: false, teams })).id);
    },
    app: core.app,
    /** The ctx of the admin key. */
    admin,
    /** The ctx of a new key, an operator's by default. */
    async newKey(input: Partial<CreateKeyInput> = {}) {
      const { key } = await createKey(
        admin,
        createKeyInput.parse({ name: `key ${++keys}`, role: "operator", ...input }),
      );
      return ctxOf(key);
    },
  };
}

function needsGateway(what: string): never {
  throw new Error(`${what} needs a gateway. Put this test in e2e/.`);
}
