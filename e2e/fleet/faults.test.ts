import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import {
  bash,
  durable,
  outcomes,
  runsCommand,
  sawEnd,
  scripts,
  send,
  storedEvents,
  written,
} from "../support/run-probes.ts";
import { postgresPid } from "../support/start-process.ts";
import { invoke } from "../support/access.ts";
import {
  configFor,
  finished,
  gate,
  type Gateway,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

const { route, add } = scripts();
const model = await startModel(route);
afterAll(() => model.stop());

const start = (options = {}) => startGateway({ config: configFor(model), ...options });
/** A run of an agent with a limit is claimed by its job, and not in the commit that accepts it. */
const startQueuing = () =>
  start({ config: configFor(model, { agents: { list: [{ id: "main", maxConcurrent: 100 }] } }) });
const asked = (name: string) => model.requests.filter(({ lastUser }) => lastUser.split(" ")[0] === name).length;
const ready = (gateway: Gateway) => until(async () => (await gateway.fetch("/readyz")).ok, 30_000);
const taskOf = ({ client }: Gateway, id: string) => client.api.tasks.get.query({ id });

/** A model call, a run's command and a direct call, all under way until `finish`. */
async function beginWork(gateway: Gateway) {
  const tag = crypto.randomUUID();
  const command = (name: string) => `echo > ${name}${tag}; until [ -e ${tag} ]; do sleep 0.05; done; echo whole`;
  const reply = gate();
  const cases = [add(async () => (await reply.wait(), "whole\n")), add(runsCommand(command("run")))];
  const ids = await Promise.all(cases.map(({ name, sessionKey }) => send(gateway.client, sessionKey, name)));
  const direct = invoke(gateway, { tool: "bash", parameters: { command: command("call") } });
  await Promise.all([reply.reached, written(gateway, `run${tag}`), written(gateway, `call${tag}`)]);
  return {
    ids,
    cases,
    finish() {
      reply.open();
      writeFileSync(join(gateway.workspace("main"), tag), "");
    },
    async expectUndisturbed() {
      expect(await direct).toMatchObject({ result: { details: { stdout: "whole\n" } } });
      await ready(gateway);
      for (const id of ids) {
        expect(await finished(gateway.client, id)).toMatchObject({
          result: expect.stringMatching(/whole/),
          attempts: 1,
        });
      }
      expect(cases.map(({ name }) => asked(name))).toEqual([1, 2]);
    },
  };
}

/** Starts the gateway again whenever a script has killed it, until the task has ended. */
function supervise(gateway: Gateway) {
  let deaths = 0;
  let restarted = Promise.resolve();
  return {
    deaths: () => deaths,
    async kill() {
      await restarted;
      deaths++;
      restarted = gateway.kill().then(() => gateway.restart());
      return { hang: true as const };
    },
    async ended(id: string) {
      await until(async () => (await taskOf(gateway, id).catch(() => null))?.finishedAt, 150_000);
      await restarted;
      return taskOf(gateway, id);
    },
  };
}

describe.concurrent("a fault stays with its task", { timeout: 180_000 }, () => {
  test("the only gateway carries on after a stall that is longer than its lease", async () => {
    await using gateway = await start();
    const work = await beginWork(gateway);
    await gateway.kill("SIGSTOP");
    await sleep(7000);
    const resumed = Date.now();
    await gateway.kill("SIGCONT");
    // By its second beat it has looked for work to recover.
    await until(
      async () =>
        Date.parse((await gateway.client.api.system.gateways.query()).gateways[0]!.heartbeatAt) > resumed + 1000,
    );
    expect(await outcomes(gateway.client, work.ids[0]!)).toEqual([null]);
    work.finish();
    await work.expectUndisturbed();
  });

  test("five restarts of Postgres interrupt nothing, not even the commits that meet them", async () => {
    await using gateway = await start({ privatePostgres: true });
    const long = await beginWork(gateway);
    using watcher = await watch(gateway.client, long.cases[1]!.sessionKey);
    for (const signal of ["SIGINT", "SIGQUIT", "SIGINT", "SIGQUIT", "SIGINT"]) {
      const short = await beginWork(gateway);
      const pid = postgresPid(gateway.home);
      process.kill(pid, signal);
      short.finish();
      await until(() => gateway.client.api.tasks.list.query({}).catch(() => false), 30_000);
      await short.expectUndisturbed();
    }
    long.finish();
    await long.expectUndisturbed();
    await sawEnd(watcher, long.ids[1]!);
    expect(durable(watcher).at(-1)).toEqual((await storedEvents(gateway, long.cases[1]!.sessionKey)).at(-1));
  });

  test("a task that kills its gateway is lost, and those beside it are not, nor is new work held up", async () => {
    await using gateway = await start();
    const { client } = gateway;
    const keeper = supervise(gateway);
    const over = gate();
    const endless = add(async () => (await over.wait(), "done"));
    const brief = Array.from({ length: 4 }, () => add(() => (keeper.deaths() < 2 ? { hang: true } : "done")));
    const innocents = [endless, ...brief];
    const ids = [];
    for (const { name, sessionKey } of innocents) ids.push(await send(client, sessionKey, name));
    // It spares the test's own calls, and its first two kills each find every other task at work.
    const [accepted, freshIsDone] = [gate(), gate()];
    const poison = add(async () => {
      const deaths = keeper.deaths();
      await (deaths < 2 ? accepted : freshIsDone).wait();
      if (deaths < 2) await until(() => innocents.every(({ name }) => asked(name) > deaths), 60_000);
      return keeper.kill();
    });
    const id = await send(client, poison.sessionKey, poison.name);
    accepted.open();

    await until(() => asked(endless.name) === 3, 90_000);
    const fresh = add(() => "at once");
    await ready(gateway);
    expect(await turn(client, fresh.sessionKey, fresh.name)).toMatchObject({ result: "at once" });
    expect(await taskOf(gateway, id)).toMatchObject({ status: "running" });
    freshIsDone.open();

    expect(await keeper.ended(id)).toMatchObject({ status: "lost", error: expect.stringContaining("3 attempts") });
    over.open();
    for (const each of ids) expect(await finished(client, each)).toMatchObject({ status: "succeeded" });
    expect(keeper.deaths()).toBe(5);
  });

  test("progress clears the count, and a task that makes progress before each kill still ends", async () => {
    await using gateway = await start();
    const keeper = supervise(gateway);
    const poison = add(() => (asked(poison.name) % 2 === 1 ? bash("true") : keeper.kill()));
    const id = await send(gateway.client, poison.sessionKey, poison.name);
    expect(await keeper.ended(id)).toMatchObject({ status: "lost", error: expect.stringContaining("in 10 of its") });
  });

  test("a task whose very claim kills its gateway is lost too", async () => {
    await using gateway = await startQueuing();
    const keeper = supervise(gateway);
    const database = new pg.Client(gateway.databaseUrl);
    await database.connect();
    await database.query(`
      CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(60); RETURN NEW; END $$;
      CREATE TRIGGER linger BEFORE UPDATE ON tasks FOR EACH ROW WHEN (NEW.status = 'running') EXECUTE FUNCTION linger()`);
    const id = await send(gateway.client, "agent:main:main", "never read");
    const claiming = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    for (let deaths = 0; deaths < 4; deaths++) {
      await until(async () => (await database.query(`SELECT ${claiming}`)).rowCount, 60_000);
      await keeper.kill();
      await database.query(`SELECT pg_terminate_backend(pid, 5000) ${claiming}`);
    }
    await database.end();
    expect(await keeper.ended(id)).toMatchObject({ status: "lost", attempts: 0 });
  });

  test("a task that can never be claimed, or never store its end, ends with a cause and frees its session", async () => {
    await using gateway = await startQueuing();
    const { client } = gateway;
    const database = new pg.Client(gateway.databaseUrl);
    await database.connect();
    await database.query(`
      CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.title LIKE '% throws' AND NEW.status = 'running' THEN RAISE 'no claim'; END IF;
        IF NEW.title LIKE '% never ends' AND NEW.status IN ('succeeded', 'failed') THEN RAISE 'no end'; END IF;
        IF NEW.title LIKE '% stalls' AND NEW.status = 'running' THEN
          RAISE 'idle for too long' USING ERRCODE = 'idle_in_transaction_session_timeout';
        END IF;
        RETURN NEW;
      END $$;
      CREATE TRIGGER sabotage BEFORE UPDATE ON tasks FOR EACH ROW EXECUTE FUNCTION sabotage()`);
    await database.end();
    const ends = await Promise.all(
      ["throws", "stalls", "never ends"].map(async (how) => {
        const { name, sessionKey } = add(() => "done");
        const id = await send(client, sessionKey, `${name} ${how}`);
        expect(await turn(client, sessionKey, name)).toMatchObject({ status: "succeeded" });
        return { ...(await taskOf(gateway, id)), outcomes: await outcomes(client, id) };
      }),
    );
    expect(ends).toMatchObject([
      { status: "failed", error: expect.stringMatching(/^It could not be started.*log has the cause/) },
      { status: "failed", error: expect.stringMatching(/^It could not be started.*dropped this work's connection/) },
      { status: "lost", error: expect.stringContaining("broke off"), outcomes: { length: 3 } },
    ]);
    expect(gateway.output()).toContain("no claim");
  });

  test("a message whose commit cannot start it is refused, and keeps no task and no slot", async () => {
    await using gateway = await start({ config: configFor(model, { limits: { concurrentRuns: 1 } }) });
    const { client } = gateway;
    const database = new pg.Client(gateway.databaseUrl);
    await database.connect();
    await database.query(`
      CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no claim'; END $$;
      CREATE TRIGGER sabotage BEFORE UPDATE ON tasks FOR EACH ROW WHEN (NEW.title LIKE '% throws')
        EXECUTE FUNCTION sabotage()`);
    await database.end();
    const { name, sessionKey } = add(() => "done");
    await expect(send(client, sessionKey, `${name} throws`)).rejects.toThrow("log has the cause");
    const { id, status } = await turn(client, sessionKey, name);
    expect([status, (await client.api.tasks.list.query({})).items]).toMatchObject(["succeeded", [{ id }]]);
  });
});
