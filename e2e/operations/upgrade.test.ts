// The release 0.1.0, built from the repository's history, beside today's gateway on one database.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { configFor, finished, gate, startGateway, startModel, turn, until } from "../support/index.ts";
import { send } from "../support/run-probes.ts";
import { ROOT } from "../support/start-process.ts";

const RELEASE = "1013664";
const run = promisify(execFile);
const checkout = mkdtempSync(join(tmpdir(), "muster-release-"));
afterAll(() => rmSync(checkout, { recursive: true }));

// It takes this checkout's libraries, and its own packages.
await run("git", ["archive", "--output", join(checkout, "source.tar"), RELEASE], { cwd: ROOT });
await run("tar", ["-xf", "source.tar"], { cwd: checkout });
mkdirSync(join(checkout, "node_modules/@muster"), { recursive: true });
const link = (target: string, path: string) => symlinkSync(target, join(checkout, "node_modules", path));
for (const name of readdirSync(join(ROOT, "node_modules")))
  if (name !== "@muster") link(join(ROOT, "node_modules", name), name);
for (const name of readdirSync(join(ROOT, "node_modules/@muster")))
  link(readlinkSync(join(ROOT, "node_modules/@muster", name)), `@muster/${name}`);
for (const script of ["generate", "build-server"])
  await run(process.execPath, [`scripts/${script}.mjs`], { cwd: checkout });
const program = join(checkout, "bin/muster.mjs");

test("an upgrade waits until no gateway of 0.1.0 runs, and one that wakes or starts afterwards does no work", async () => {
  const held = gate();
  await using model = await startModel(({ lastUser }) =>
    lastUser.endsWith("slow") ? held.wait().then(() => "late") : "ok",
  );
  const config = configFor(model);
  await using old = await startGateway({ program, config });
  const { databaseUrl } = old;
  await expect(startGateway({ config, databaseUrl })).rejects.toThrow(
    /Stop every gateway first. Still running: 0\.1\.0 on /,
  );
  expect((await turn(old.client, "agent:main:main", "hello")).result).toBe("ok");

  // A paused one looks stopped.
  const open = await send(old.client, "agent:main:main", "slow");
  await held.reached;
  await old.kill("SIGSTOP");
  await using current = await startGateway({ config, databaseUrl });
  await old.kill("SIGCONT");
  held.open();
  await until(() => old.output().includes("A newer Muster has migrated this database"));
  await until(async () => (await old.fetch("/readyz")).status === 503);
  await expect(send(old.client, "agent:main:other", "hello")).rejects.toThrow(/./);
  expect(await finished(current.client, open, 60)).toMatchObject({ status: "succeeded", result: "late", attempts: 2 });
  expect((await turn(current.client, "agent:main:main", "hello")).result).toBe("ok");

  await old.kill();
  await expect(old.restart()).rejects.toThrow("migrated by a newer Muster");
});
