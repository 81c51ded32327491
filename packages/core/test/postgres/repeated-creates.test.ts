// A create whose answer was lost is sent again, with the same idempotency key.
import { createKeyInput } from "@muster/protocol";
import { expect, test } from "vitest";
import { createKey, createSession, listKeys, spawnFor } from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore({ config: {}, worker: true });
const atOnce = <T>(call: () => Promise<T>) => Promise.allSettled([call(), call(), call()]);
const count = async (where: string) => (await app.db.pool.query(`SELECT 1 FROM sessions WHERE ${where}`)).rowCount;

test("a key is made once, keeps its place in the list, and its secret is not given again", async () => {
  const input = (name: string) => createKeyInput.parse({ name, role: "viewer", idempotencyKey: name });
  const calls = await atOnce(() => createKey(admin, input("a")));
  const refusal = { type: "conflict", message: expect.stringContaining('already made the key "a"') };
  expect(calls.flatMap((call) => (call.status === "rejected" ? call.reason : []))).toMatchObject([refusal, refusal]);
  for (const name of "bcd") await createKey(admin, input(name));
  expect((await listKeys(admin)).items.map(({ name }) => name).join("")).toBe("dcba");
});

test.for([false, true])("a session is made once for each caller (incognito: %s)", async (incognito) => {
  const input = { label: `once ${incognito}`, incognito, idempotencyKey: "session" };
  const calls = await atOnce(() => createSession(admin, input));
  const value = await createSession(admin, input);
  expect(calls).toMatchObject([{ value }, { value }, { value }]);
  expect(await createSession(await newKey(), input)).not.toEqual(value);
  expect(await count(`label = '${input.label}'`)).toBe(2);
});

test("a sub-agent is started once, and another request under its idempotency key is refused", async () => {
  const input = { sessionKey: "agent:main:main", message: "Look", idempotencyKey: "child" };
  const calls = await atOnce(() => spawnFor(admin, input));
  const value = await spawnFor(admin, input);
  expect(calls).toMatchObject([{ value }, { value }, { value }]);
  await expect(spawnFor(admin, { ...input, message: "Other" })).rejects.toMatchObject({ type: "conflict" });
  expect(await count("kind = 'subagent'")).toBe(1);
});
