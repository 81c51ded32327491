// What a run leaves behind when it is stopped: its command's output, and a mark for people and for the model.
import { textOf } from "@muster/protocol";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bash, scripts, send, transcript } from "../support/run-probes.ts";
import {
  configFor,
  finished,
  type Gateway,
  type Model,
  startGateway,
  startModel,
  turn,
  until,
  watch,
} from "../support/index.ts";

const { route, add } = scripts();
const CHILD = "the task of a child";
let model: Model;
let gateway: Gateway;
let db: pg.Client;

const config = () => configFor(model, { limits: { toolOutputModelBytes: 2000 } });

beforeAll(async () => {
  model = await startModel((request) =>
    request.lastUser.includes(CHILD) ? bash("echo $((6 * 7)) so far; sleep 600") : route(request),
  );
  gateway = await startGateway({ config: config() });
  db = new pg.Client(gateway.databaseUrl);
  await db.connect();
});
afterAll(async () => {
  await db.end();
  await Promise.all([gateway.stop(), model.stop()]);
});

const cancel = (id: string, via = gateway) => via.client.api.tasks.cancel.mutate({ id });
const saved = async (id: string) => (await db.query("SELECT printed FROM tasks WHERE id = $1", [id])).rows[0].printed;
const lastRequest = (text: string) => model.requests.findLast(({ lastUser }) => lastUser === text)!;
const resultIn = async (sessionKey: string, via = gateway) =>
  (await transcript(via.client, sessionKey)).find((line) => line.startsWith("toolResult"));

/** Starts a run whose command prints and then hangs, and waits until `last` has been seen. */
async function printing(command: string, last: string, via = gateway) {
  const { name, sessionKey } = add(({ lastUser, lastToolResult }) =>
    lastUser === name && lastToolResult === undefined ? bash(`${command}; sleep 600`) : "ok",
  );
  const id = await send(via.client, sessionKey, name);
  using watcher = await watch(gateway.client, sessionKey);
  await until(() => watcher.live?.output.includes(last));
  return { name, sessionKey, id };
}

describe("a command's output", () => {
  test("outlasts a stop, masked and bounded, and the model reads it", async () => {
    const command = `printf '\\033[31mred\\033[0m\\n'; echo ${gateway.adminKey.slice(0, 9)}''${gateway.adminKey.slice(9)}; seq 5000; printf 'no line end'`;
    const { name, sessionKey, id } = await printing(command, "no line end");
    await cancel(id);
    await turn(gateway.client, sessionKey, `${name} next`);
    const result = (await resultIn(sessionKey))!;
    expect(result).toMatch(
      /outcome unknown[^]*until then:\nred\n\[secret:\w+\]\n1\n[^]*\[\.\.\.[^]*5000\nno line end$/,
    );
    expect(result.length).toBeLessThan(2300);
    expect(JSON.stringify(lastRequest(`${name} next`).messages)).toContain("5000\\nno line end");
    expect(await saved(id)).toBeNull();
    const { items } = await gateway.client.api.audit.list.query({ limit: 200 });
    expect(JSON.stringify(items)).not.toContain("4999");
  });

  test("outlasts a time limit", async () => {
    const { taskId, childSessionKey } = await gateway.client.api.sessions.spawn.mutate({
      sessionKey: "agent:main:main",
      message: CHILD,
      runTimeoutSeconds: 5,
    });
    expect(await finished(gateway.client, taskId)).toMatchObject({ status: "timed_out" });
    expect(await resultIn(childSessionKey)).toContain("42 so far");
  });

  test("of a direct call becomes its task's partial result", async () => {
    const events: { type: string; taskId?: string }[] = [];
    const parameters = { command: "echo $((6 * 7)); sleep 600" };
    gateway.client.api.tools.stream.subscribe(
      { tool: "bash", parameters, idempotencyKey: "direct" },
      { onData: (event) => events.push(event), onError() {} },
    );
    await until(() => events.some(({ type }) => type === "output"));
    expect(await cancel(events[0]!.taskId!)).toMatchObject({ status: "cancelled", result: "42\n", partial: true });
  });

  test("is not written for a short command", async () => {
    await db.query(`CREATE TABLE saves (id text);
      CREATE FUNCTION note_save() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO saves VALUES (NEW.id); RETURN NEW; END $$;
      CREATE TRIGGER saves AFTER UPDATE ON tasks FOR EACH ROW WHEN (NEW.printed IS NOT NULL) EXECUTE FUNCTION note_save()`);
    // A stall of the machine makes any one command a long one.
    await until(async () => {
      const { name, sessionKey } = add(({ lastToolResult }) => lastToolResult ?? bash("echo quick"));
      const { id, result } = await turn(gateway.client, sessionKey, name);
      expect(result).toBe("quick");
      return (await db.query("SELECT FROM saves WHERE id = $1", [id])).rowCount === 0;
    });
  });

  test("outlasts a stop on another gateway, a restart and a kill", async () => {
    const first = await printing("echo $((1 + 1))nd", "2nd");
    await using other = await startGateway({ config: config(), databaseUrl: gateway.databaseUrl });
    await cancel(first.id, other);
    expect(await resultIn(first.sessionKey)).toMatch(/2nd\n$/);
    await other.stop();

    const second = await printing("echo $((1 + 2))rd", "3rd");
    await gateway.restart();
    expect(await finished(gateway.client, second.id)).toMatchObject({ status: "succeeded" });
    expect(lastRequest(second.name).lastToolResult).toMatch(/the gateway stopped[^]*3rd\n$/);

    const third = await printing("echo $((2 + 2))th", "4th");
    await until(() => saved(third.id));
    await gateway.kill();
    await gateway.restart();
    expect(await finished(gateway.client, third.id)).toMatchObject({ status: "succeeded" });
    expect(lastRequest(third.name).lastToolResult).toMatch(/the gateway stopped[^]*4th\n$/);
  }, 120_000);
});

describe("the mark", () => {
  const history = async (sessionKey: string) => (await gateway.client.api.sessions.history.query({ sessionKey })).items;

  test("of a stop before the first word tells people who did it, and the model that the instruction is void", async () => {
    const { name, sessionKey } = add(({ lastUser }) => (lastUser === name ? { hang: true } : "ok"));
    const id = await send(gateway.client, sessionKey, name);
    const queued = await send(gateway.client, sessionKey, `${name} withdrawn`);
    await until(() => lastRequest(name));
    await cancel(queued);
    await Promise.all([cancel(id), cancel(id)]);
    expect(await turn(gateway.client, sessionKey, `${name} next`)).toMatchObject({ status: "succeeded" });
    expect(await history(sessionKey)).toMatchObject([
      { role: "user" },
      {
        role: "assistant",
        taskId: id,
        content: [],
        stopReason: "aborted",
        error: expect.stringMatching(/^Cancelled by /),
      },
      { role: "user" },
      { role: "assistant" },
    ]);
    expect(lastRequest(`${name} next`).messages).toMatchObject([
      { role: "user" },
      { role: "assistant", content: expect.stringContaining("no longer stands") },
      { role: "user" },
    ]);
  });

  test("of /stop names the command, and no session", async () => {
    const { name, sessionKey } = add(() => ({ hang: true }));
    const id = await send(gateway.client, sessionKey, name);
    await until(() => lastRequest(name));
    await turn(gateway.client, sessionKey, "/stop");
    expect(await finished(gateway.client, id)).toMatchObject({ error: "Cancelled by /stop." });
  });

  test("of a failure is there once, whether or not a model call stands for it", async () => {
    const refused = add(() => ({ status: 401, text: "bad key" }));
    await turn(gateway.client, refused.sessionKey, refused.name);
    expect(await history(refused.sessionKey)).toMatchObject([{ role: "user" }, { stopReason: "error" }]);

    const looping = add(() => ({ calls: [{ name: "no_such_tool" }] }));
    const { error } = await turn(gateway.client, looping.sessionKey, looping.name);
    const last = (await history(looping.sessionKey)).at(-1)!;
    expect([last, textOf(last.content)]).toMatchObject([{ role: "assistant", stopReason: "error", error }, ""]);
  });
});
