import pg from "pg";
import { expect, test } from "vitest";
import { obedient, order } from "../support/access.ts";
import { cliFor } from "../support/cli-process.ts";
import { columnsWith, filesWith } from "../support/find-phrase.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";
import { addPerson } from "../support/people.ts";

const PHRASE = "zq7planted";

test("an erasure outlasts its gateway's death, and reaches the disk of a gateway that was away", async () => {
  await using stack = new AsyncDisposableStack();
  const config = configFor(stack.use(await startModel(obedient)));
  const away = stack.use(await startGateway({ config }));
  const db = stack.adopt(new pg.Pool({ connectionString: away.databaseUrl }), (pool) => pool.end());
  const team = await away.client.api.teams.create.mutate({ name: "All", agents: ["main"] });
  const ann = await addPerson(away, "Ann", [team, "member"]);
  const message = order("write", { path: "note.txt", content: PHRASE });
  const [first, second] = ["first", "second"].map((name) => `agent:main:${ann.principal}:${name}`) as [string, string];
  await turn(ann.client, first, message);
  await ann.client.run({ message, files: [{ path: "in.txt", text: PHRASE }] });
  await away.kill("SIGTERM");

  const dying = stack.use(await startGateway({ config, databaseUrl: away.databaseUrl! }));
  await turn(dying.clientFor(ann.key), second, message);
  const { muster } = cliFor(dying);
  const lines = (await muster("people", "export", "Ann")).stdout.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(
    expect.arrayContaining([{ record: "bytes", base64: btoa(PHRASE) }, { record: "end" }]),
  );
  expect((await muster("people", "leave", "Ann", "--yes")).stdout).toContain("key of Ann");
  expect((await dying.fetch("/v1/tasks/export", { key: ann.key })).status).toBe(401);

  // The audit trail has its turn after the sessions, so the erasure stops halfway at this lock.
  const lock = await db.connect();
  await lock.query("begin; select from audit_entries where action = 'key.create' for update");
  await dying.client.api.people.erase.mutate({ id: ann.id });
  await until(async () => (await db.query("select from tasks")).rowCount === 0);
  expect((await dying.client.api.people.erasures.query()).items).toMatchObject([{ status: "under_way" }]);
  await dying.kill();
  lock.release(true);
  expect(await filesWith(PHRASE, away.home)).toHaveLength(3);
  expect(await filesWith(PHRASE, dying.home)).toHaveLength(1);

  await Promise.all([away.restart(), dying.restart()]);
  expect(await cliFor(away).muster("people", "erase", ann.id, "--yes")).toMatchObject({
    code: 0,
    stdout: "Erased.\n",
    stderr: expect.stringContaining("workspace"),
  });
  expect(await columnsWith(PHRASE, db)).toEqual([]);
  expect([...(await filesWith(PHRASE, away.home)), ...(await filesWith(PHRASE, dying.home))]).toEqual([]);
}, 180_000);
