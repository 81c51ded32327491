import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createClient } from "@muster/client";
import { expect, onTestFinished, test } from "vitest";
import { cliFor, MUSTER, startProgram } from "../support/cli-process.ts";
import { postgresPid } from "../support/start-process.ts";
import { refusalOf } from "../support/access.ts";
import { configFor, finished, gate, startGateway, startModel, turn, until } from "../support/index.ts";
import { reservePort } from "../support/ports.ts";

const canMount = spawnSync("unshare", ["--mount", "true"]).status === 0;
if (!canMount) process.stderr.write("\nSKIPPING THE TEST OF A FULL DISK: it needs root, and unshare.\n\n");

/** The log goes to the same disk. */
const ON_SMALL_DISK = `mount -t tmpfs -o size=96m tmpfs "$MUSTER_HOME" && exec "$@" gateway run 2>"$MUSTER_HOME/log"`;
const FULL = /disk is full/;

test.skipIf(!canMount)("a full disk is named, loses nothing, and needs no restart", { timeout: 180_000 }, async () => {
  const home = mkdtempSync(join(tmpdir(), "muster-"));
  const configPath = `${home}.json`;
  onTestFinished(() => [home, configPath].forEach((path) => rmSync(path, { recursive: true })));
  const reply = gate();
  // Too long for the room that is left in any page.
  const long = randomBytes(100_000).toString("hex");
  await using model = await startModel(async ({ lastUser }) =>
    lastUser === "long" ? (await reply.wait(), long) : "ok",
  );
  const config = configFor(model);
  writeFileSync(configPath, JSON.stringify(config));
  const port = await reservePort();
  const [url, adminKey] = [`http://127.0.0.1:${port}`, randomBytes(24).toString("hex")];
  const keys = { MUSTER_ADMIN_KEY: adminKey, MUSTER_SECRET: randomBytes(32).toString("hex") };
  const env = { ...keys, MUSTER_HOME: home, MUSTER_PORT: String(port), MUSTER_CONFIG: configPath };
  using owner = startProgram("unshare", ["--mount", "sh", "-c", ON_SMALL_DISK, "sh", process.execPath, MUSTER], env);
  await until(() => owner.seen.stdout.includes("Muster is ready"), 60_000);
  const client = createClient({ url, key: adminKey });
  onTestFinished(() => client.close());
  const disk = `/proc/${owner.child.pid}/root${home}`;
  const ballast = join(disk, "ballast");
  const fill = () => expect(() => writeFileSync(ballast, Buffer.alloc(96 * 2 ** 20))).toThrow("ENOSPC");
  const readiness = async (at: string) => (await (await fetch(`${at}/readyz`)).json()).error?.message ?? "ready";
  const send = (message: string, to = client) => to.api.sessions.send.mutate({ sessionKey: "agent:main:a", message });

  const { taskId } = await send("long");
  const queued = await send("next");
  await reply.reached;
  // To this one it is someone else's database, whose disk it cannot measure.
  const databaseUrl = `postgres://muster@localhost/postgres?host=${encodeURIComponent(join(disk, "postgres"))}`;
  await using peer = await startGateway({ config, databaseUrl, env: keys });

  fill();
  await expect.poll(() => readiness(url)).toMatch(FULL);
  reply.open();
  for (const each of [client, peer.client])
    expect(await refusalOf(send(long, each))).toMatchObject({ type: "unavailable", message: FULL });
  expect(await readiness(peer.url)).toMatch(FULL);
  expect((await cliFor({ url, adminKey }).muster("doctor")).stdout).toMatch(/disk is full.*\n.*Free some space/);
  expect(await client.api.tasks.get.query({ id: taskId })).toMatchObject({ status: "running" });
  expect(await readiness(peer.url)).toMatch(FULL);

  rmSync(ballast);
  expect(await finished(client, taskId)).toMatchObject({ status: "succeeded", result: long, attempts: 1 });
  expect(await finished(client, queued.taskId)).toMatchObject({ status: "succeeded" });
  await expect.poll(() => Promise.all([url, peer.url].map(readiness))).toEqual(["ready", "ready"]);
  await peer.stop();

  // Postgres stops when it cannot write its log, and then cannot start.
  const server = postgresPid(disk);
  fill();
  process.kill(server, "SIGQUIT");
  await until(async () => (await client.api.tasks.list.query({}).catch(() => null)) === null);
  await expect.poll(async () => (await refusalOf(send(long))).message).toMatch(FULL);
  rmSync(ballast);
  await expect.poll(() => readiness(url), { timeout: 30_000 }).toBe("ready");
  expect(await turn(client, "agent:main:b", "again")).toMatchObject({ status: "succeeded" });
  expect(await finished(client, taskId)).toMatchObject({ result: long });
});
