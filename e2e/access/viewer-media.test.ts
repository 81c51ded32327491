import type { Artifact } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { configFor, finished, startGateway, startModel, until } from "../support/index.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
/** How every PNG starts, in base64. */
const PNG = "iVBORw0KGgo";
const OMITTED = { type: "text", text: "[image omitted]" };

const model = await startModel(obedient);
const gateway = await startGateway({ config: configFor(model) });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

const sessionKey = "agent:main:main";
const viewer = await issue(gateway, { role: "viewer" });
const operator = await issue(gateway);
await invoke(gateway, { tool: "canvas.push", parameters: { html: "<h1>The door code is 4711</h1>" } });
const { taskId } = await gateway.client.api.sessions.send.mutate({
  sessionKey,
  message: `${order("canvas_snapshot", {})}\n`,
  images: [{ mimeType: "image/png", data: PIXEL }],
});
await finished(gateway.client, taskId);

test("a viewer's history and stream have a note in place of each image, and an operator's has the image", async () => {
  const raw = await operator.client.api.sessions.history.query({ sessionKey });
  const withImages = raw.items.filter(({ content }) => content.some(({ type }) => type === "image"));
  expect(withImages.map(({ role }) => role)).toEqual(["user", "toolResult"]);

  const seen = await viewer.client.api.sessions.history.query({ sessionKey });
  for (const { id } of withImages) expect(seen.items.find((item) => item.id === id)?.content).toContainEqual(OMITTED);
  expect(JSON.stringify(seen)).not.toContain(PNG);

  const events: { id: string }[] = [];
  const subscription = viewer.client.api.sessions.events.subscribe(
    { sessionKey },
    { onData: (event) => events.push(event) },
  );
  await until(() => events.some(({ id }) => id === raw.lastEventId));
  subscription.unsubscribe();
  expect(JSON.stringify(events)).toContain(OMITTED.text);
  expect(JSON.stringify(events)).not.toContain(PNG);
});

test("an artifact is refused to a viewer, and served to an operator and to the invoker that made it", async () => {
  const snapshot = async (key: string) => {
    const { result } = await invoke(gateway, { tool: "canvas.snapshot" }, { key });
    return `/v1/artifacts/${(result!.details as { artifacts: Artifact[] }).artifacts[0]!.id}`;
  };
  const path = await snapshot(operator.key);
  expect((await gateway.fetch(path, { key: operator.key })).status).toBe(200);
  const refused = await gateway.fetch(path, { key: viewer.key });
  expect([refused.status, await refused.json()]).toMatchObject([403, { error: { rule: "key.role" } }]);

  const { key } = await issue(gateway, { role: "invoker", tools: ["canvas.snapshot"] });
  expect((await gateway.fetch(await snapshot(key), { key })).status).toBe(200);
});
