// Reads what OpenClaw keeps in SQLite, and in the files that its earlier releases kept. A query blocks, so `readState` is
// a job for a worker thread.
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MusterError } from "@muster/protocol";
import JSON5 from "json5";

export type Row = Record<string, unknown>;

export interface Store extends Disposable {
  has(table: string): boolean;
  /** Empty if there is no such table. */
  rows(table: string, clause?: string, ...values: string[]): Row[];
}

export interface State {
  pairings: { channel: string; account: string; id: string }[];
  /** A heartbeat's has its checklist as `scratch`. */
  jobs: unknown[];
  /** The auth profiles that all agents share, and the default agent's. */
  profiles: unknown[];
  /** What Muster does not take over, by name. */
  others: string[];
}

const COPY_TRIES = 3;
const OTHER_TABLES = {
  exec_approvals_config: "Standing approvals of commands",
  device_pairing_paired: "Paired devices",
  mcp_oauth_stores: "Sign-ins to MCP servers",
  secret_store_entries: "Stored secrets",
};

/** Opens a copy, since even a reader writes beside a database, and may fold its log into it. */
export function openStore(file: string): Store {
  if (!existsSync(file)) return { has: () => false, rows: () => [], [Symbol.dispose]() {} };
  using stack = new DisposableStack();
  const copy = join(stack.use(mkdtempDisposableSync(join(tmpdir(), "muster-import-"))).path, "copy.sqlite");
  const version = (): string =>
    ["", "-wal"].map((end) => statSync(file + end, { throwIfNoEntry: false })?.mtimeMs).join();
  for (let tries = 0, before = ""; before !== version(); tries++) {
    if (tries === COPY_TRIES) throw new MusterError("conflict", `${file} keeps changing. Stop OpenClaw first.`);
    before = version();
    writeCopy(file, copy);
  }
  const db = stack.use(new (process.getBuiltinModule("node:sqlite").DatabaseSync)(copy));
  const tables = new Set(
    db
      .prepare("SELECT name FROM sqlite_master")
      .all()
      .map(({ name }) => name),
  );
  const owned = stack.move();
  return {
    has: (table) => tables.has(table),
    rows: (table, clause = "", ...values) =>
      tables.has(table) ? db.prepare(`SELECT * FROM ${table} ${clause}`).all(...values) : [],
    [Symbol.dispose]: () => owned.dispose(),
  };
}

function writeCopy(file: string, copy: string): void {
  for (const end of ["", "-wal"]) {
    rmSync(copy + end, { force: true });
    if (!existsSync(file + end)) continue;
    copyFileSync(file + end, copy + end);
    chmodSync(copy + end, 0o600);
  }
}

export function agentStoreOf(home: string, agentId: string): string {
  return join(home, "agents", agentId, "agent", "openclaw-agent.sqlite");
}

/** Empty if there is no such file. */
export function readObject(file: string): Row {
  return existsSync(file) ? (JSON5.parse<Row | null>(readFileSync(file, "utf8")) ?? {}) : {};
}

/** Makes a failure to read say what could not be read. */
export function reading<T>(what: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof MusterError) throw error;
    throw new MusterError("invalid_request", `${what} cannot be read: ${(error as Error).message}`);
  }
}

export function readState(home: string, defaultAgentId: string): State {
  const file = join(home, "state", "openclaw.sqlite");
  using store = reading(file, () => openStore(file));
  return reading(`The state in ${home}`, () => {
    using own = openStore(agentStoreOf(home, defaultAgentId));
    const parsed = (rows: Row[], column: string): Row[] => rows.map((row) => JSON.parse(String(row[column])) as Row);
    const profileStores = [
      readObject(join(home, "agents", defaultAgentId, "agent", "auth-profiles.json")),
      ...parsed(store.rows("config_machine_state", "WHERE state_key = 'authProfiles.store'"), "value_json"),
      ...parsed(own.rows("auth_profile_store"), "store_json"),
    ];
    const paired = store.rows("channel_pairing_allow_entries").map((row) => ({
      channel: String(row.channel_key),
      account: String(row.account_id),
      id: String(row.entry),
    }));
    const scratch = new Map(store.rows("cron_job_scratch").map((row): [unknown, unknown] => [row.job_id, row.content]));
    const jobs = parsed(store.rows("cron_jobs"), "job_json").map((job) => ({ ...job, scratch: scratch.get(job.id) }));
    return {
      // Where the database has these, OpenClaw no longer reads the files, whose entries may have been revoked since.
      pairings: store.has("channel_pairing_allow_entries") ? paired : pairedInFiles(join(home, "credentials")),
      jobs: store.has("cron_jobs") ? jobs : [readObject(join(home, "cron", "jobs.json")).jobs ?? []].flat(),
      profiles: profileStores.flatMap(({ profiles }) => Object.values(profiles ?? {})),
      others: Object.entries(OTHER_TABLES).flatMap(([table, name]) => (store.rows(table, "LIMIT 1")[0] ? name : [])),
    };
  });
}

function pairedInFiles(folder: string): State["pairings"] {
  return (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, channel, account = "default"] = /^([a-z]+)(?:-(.+))?-allowFrom\.json$/.exec(name) ?? [];
    if (!channel) return [];
    const { allowFrom } = readObject(join(folder, name));
    return Array.isArray(allowFrom) ? allowFrom.map((id) => ({ channel, account, id: String(id) })) : [];
  });
}
