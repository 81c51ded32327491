import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  isRunning,
  ordinaryUser,
  postgresPid,
  postgresProcesses,
  privateFolder,
  start,
} from "../support/start-process.ts";
import { createDatabase } from "../support/database.ts";
import { reservePort } from "../support/ports.ts";
import { until } from "../support/waiting.ts";

async function call(url: string, home: string, procedure: string, input: object) {
  const key = readFileSync(join(home, "admin.key"), "utf8").trim();
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const endpoint = new URL(`/trpc/${procedure}`, url);
  const isQuery = procedure.endsWith("history");
  if (isQuery) endpoint.searchParams.set("input", JSON.stringify(input));
  const response = await fetch(
    endpoint,
    isQuery ? { headers } : { method: "POST", headers, body: JSON.stringify(input) },
  );
  return { status: response.status, data: (await response.json()).result?.data };
}

/** Stores a session, and returns a check that a gateway still has it. */
async function storeSomething(url: string, home: string) {
  const { sessionKey } = (await call(url, home, "sessions.create", { agentId: "main" })).data;
  return async (at: string) => (await call(at, home, "sessions.history", { sessionKey })).status === 200;
}

async function takenPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

async function refusal(env: NodeJS.ProcessEnv) {
  const { code, output } = await start(env).ended;
  expect(output.trim().split("\n")).toHaveLength(1);
  expect(code).toBe(1);
  return output;
}

describe.for([
  { who: "the current user, with a long path in a closed folder", user: () => ({ home: longHome(), options: {} }) },
  { who: "an ordinary user", user: ordinaryUser },
])("as $who", ({ user }) => {
  test("kill -9 and Ctrl-C leave no Postgres and lose nothing", async () => {
    const { home, options } = user();
    const first = start({ MUSTER_HOME: home }, options);
    const isStored = await storeSomething(await first.ready(), home);
    const modes = ["", "postgres", "admin.key", "secret.key"].map((name) => statSync(join(home, name)).mode & 0o777);
    expect(modes).toEqual([0o700, 0o700, 0o600, 0o600]);

    const firstPostgres = postgresProcesses(home);
    expect(firstPostgres.length).toBeGreaterThan(2);
    first.child.kill("SIGKILL");
    const second = start({ MUSTER_HOME: home }, options);
    expect(await isStored(await second.ready())).toBe(true);
    expect(firstPostgres.filter(isRunning)).toEqual([]);

    const secondPostgres = postgresProcesses(home);
    second.ctrlC();
    expect((await second.ended).code).toBe(0);
    expect(existsSync(join(home, "postgres/data/postmaster.pid"))).toBe(false);
    await expect.poll(() => secondPostgres.filter(isRunning)).toEqual([]);
  });
});

function longHome() {
  return join(privateFolder(), "a long, long path ".repeat(7).trim());
}

test("under npm start, Ctrl-C is a clean stop, and kill -9 of npm takes everything down", async () => {
  const home = privateFolder();
  const npmStart = () => start({ MUSTER_HOME: home }, { command: ["npm", "start"] });
  const first = npmStart();
  await first.ready();
  first.ctrlC();
  await first.ended;
  expect(existsSync(join(home, "postgres/data/postmaster.pid"))).toBe(false);

  const second = npmStart();
  await second.ready();
  const postgres = postgresProcesses(home);
  second.child.kill("SIGKILL");
  expect((await second.ended).output).not.toContain("==>");
  await expect.poll(() => postgres.filter(isRunning)).toEqual([]);
});

test("a first start that is killed midway, and a Postgres that dies, are both recovered", async () => {
  const home = privateFolder();
  const interrupted = start({ MUSTER_HOME: home });
  await until(() => existsSync(join(home, "postgres/initializing/PG_VERSION")), 60_000);
  interrupted.child.kill("SIGKILL");

  const url = await start({ MUSTER_HOME: home }).ready();
  const isStored = await storeSomething(url, home);
  const postgres = postgresProcesses(home);
  process.kill(postgresPid(home), "SIGKILL");
  await expect.poll(() => postgres.filter(isRunning)).toEqual([]);
  await expect.poll(() => isStored(url)).toBe(true);
});

describe("one line says what to do about", () => {
  test("a taken port", async () => {
    const port = await takenPort();
    const env = { MUSTER_HOME: privateFolder(), MUSTER_DATABASE_URL: await createDatabase(), MUSTER_PORT: `${port}` };
    expect(await refusal(env)).toMatch(new RegExp(`${port}.*MUSTER_PORT`));
  });

  test("a second gateway on the home, and the first keeps serving", async () => {
    const env = { MUSTER_HOME: privateFolder(), MUSTER_DATABASE_URL: await createDatabase() };
    const url = await start(env).ready();
    expect(await refusal(env)).toMatch(/already running.*MUSTER_HOME/);
    expect((await fetch(new URL("/readyz", url))).status).toBe(200);
  });

  test("an unreachable database, without its password", async () => {
    const url = `postgres://muster:hunter2@127.0.0.1:${await reservePort()}/muster`;
    const line = await refusal({ MUSTER_HOME: privateFolder(), MUSTER_DATABASE_URL: url });
    expect(line).toContain("MUSTER_DATABASE_URL");
    expect(line).not.toContain("hunter2");
  });

  test("damaged data, which is left as it is", async () => {
    const home = privateFolder();
    const data = join(home, "postgres/data");
    mkdirSync(data, { recursive: true });
    writeFileSync(join(data, "precious"), "");
    expect(await refusal({ MUSTER_HOME: home })).toMatch(/Postgres did not start.*postgres\.log/);
    expect(readdirSync(data)).toEqual(["precious"]);
  });

  test.for([
    ["MUSTER_PORT", "eighty"],
    ["MUSTER_PORT", "65536"],
    ["MUSTER_HOST", "localhost:80"],
    ["MUSTER_ADMIN_KEY", "short"],
    ["MUSTER_DATABASE_URL", "mysql://localhost/muster"],
    ["MUSTER_HOME", join(import.meta.filename, "home")],
  ] as const)("a bad %s", async ([name, value]) => {
    expect(await refusal({ MUSTER_HOME: privateFolder(), [name]: value })).toContain(name);
  });
});
