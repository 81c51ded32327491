// A database that somebody else runs: over TLS, behind PgBouncer, and for a user with few privileges.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { MUSTER, startProgram } from "../support/cli-process.ts";
import { PASSWORD, startCompanyPostgres } from "../support/company-postgres.ts";
import { startDaemon } from "../support/daemon.ts";
import { configFor, finished, startGateway, startModel, turn } from "../support/index.ts";
import { reservePort } from "../support/ports.ts";

const [{ folder, port, as, asAdmin, stop }, poolerPort, model] = await Promise.all([
  startCompanyPostgres(),
  reservePort(),
  startModel(() => "ok"),
]);
writeFileSync(join(folder, "users"), `"pooled" "${PASSWORD}"\n`);
// But for where things are, these are PgBouncer's own defaults.
writeFileSync(
  join(folder, "pgbouncer.ini"),
  `[databases]
pooled = host=127.0.0.1 port=${port}
shared = host=127.0.0.1 port=${port} dbname=pooled pool_mode=transaction
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${poolerPort}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${folder}/users
default_pool_size = 22\n`,
);
const pooler = await startDaemon(["pgbouncer", "pgbouncer.ini"], /process up/, as);
afterAll(async () => {
  await Promise.all([model.stop(), pooler[Symbol.asyncDispose]()]);
  await stop();
});
for (const name of ["secure", "pooled"]) await asAdmin(`CREATE DATABASE ${name} OWNER ${name}`);

const failureOf = (databaseUrl: string) =>
  startGateway({ databaseUrl }).then(
    (gateway) => gateway.stop().then(() => "It started."),
    (error: Error) => error.message,
  );

describe("TLS", () => {
  test("a gateway works with sslmode=require and a private certificate, and so does a backup", async () => {
    const databaseUrl = `postgres://secure@127.0.0.1:${port}/secure?sslmode=require`;
    await using gateway = await startGateway({ config: configFor(model), databaseUrl });
    expect((await turn(gateway.client, "agent:main:main", "hello")).result).toBe("ok");
    const env = { MUSTER_HOME: gateway.home, MUSTER_DATABASE_URL: databaseUrl };
    const backup = startProgram(process.execPath, [MUSTER, "backup", join(folder, "backup")], env);
    expect(await backup.ended).toMatchObject({ code: 0, stderr: "" });
  });

  test("a certificate that is not trusted is named, with the setting that trusts it", async () => {
    const url = `postgres://secure@127.0.0.1:${port}/secure`;
    expect(await failureOf(`${url}?sslmode=verify-full`)).toMatch(/certificate .* is not trusted .* sslrootcert/);
  });
});

describe("PgBouncer", () => {
  const through = (database: string) => `postgres://pooled:${PASSWORD}@127.0.0.1:${poolerPort}/${database}`;

  test("in session mode it serves a fleet, also after a restart, when its connections are used again", async () => {
    const options = { config: configFor(model), databaseUrl: through("pooled") };
    await using first = await startGateway(options);
    await using second = await startGateway(options);
    expect((await turn(first.client, "agent:main:main", "hello")).result).toBe("ok");
    await first.restart();
    const { taskId } = await first.client.api.sessions.send.mutate({ sessionKey: "agent:main:main", message: "again" });
    expect(await finished(second.client, taskId)).toMatchObject({ status: "succeeded" });
    const { rows } = await asAdmin("SELECT application_name FROM pg_stat_activity WHERE usename = 'pooled'");
    expect(rows).toContainEqual({ application_name: "muster gateway" });
    expect(first.output() + second.output()).not.toMatch(/"level":"error"/);
  });

  test("in transaction mode it is refused, with the setting to change", async () => {
    expect(await failureOf(through("shared"))).toContain("Set its pool_mode to session");
  });
});

test("a missing privilege is named, with statements that grant it", async () => {
  const databaseUrl = `postgres://limited:${PASSWORD}@127.0.0.1:${port}/limited`;
  await asAdmin("CREATE DATABASE limited");
  await asAdmin("REVOKE CONNECT ON DATABASE limited FROM PUBLIC");
  expect(await failureOf(databaseUrl)).toContain("CONNECT privilege");
  await asAdmin("GRANT CONNECT ON DATABASE limited TO limited");
  const [, remedy = ""] = /lacks a privilege .* run: (.*)/.exec(await failureOf(databaseUrl)) ?? [];
  expect(remedy).toContain("GRANT USAGE, CREATE ON SCHEMA public TO limited;");
  await asAdmin(remedy, "limited");
  await using gateway = await startGateway({ config: configFor(model), databaseUrl });
  expect((await turn(gateway.client, "agent:main:main", "hello")).result).toBe("ok");
});
