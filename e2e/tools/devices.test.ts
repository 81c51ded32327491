import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connectDevice, type DeviceHandlers, type DeviceState } from "@muster/client";
import type { Artifact, DeviceCommand } from "@muster/protocol";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { invoke, issue, obedient, order, refusalOf, trail } from "../support/access.ts";
import { configFor, gate, startGateway, startModel, turn, until } from "../support/index.ts";
import { flat } from "../support/pictures.ts";

const PHOTO = await flat(64, 48).jpeg().toBuffer();
/** Over `limits.requestBytes`. */
const CLIP = Buffer.alloc(2_500_000, 9);
const HERE = { latitude: 52.5, longitude: 13.4 };
const HANDLERS = {
  "camera.snap": () => new Blob([PHOTO], { type: "image/jpeg" }),
  "camera.clip": () => new Blob([CLIP], { type: "video/webm;codecs=vp8" }),
  "location.get": () => HERE,
} satisfies DeviceHandlers;

const model = await startModel(obedient);
const settings = (limits = {}) =>
  configFor(model, {
    agents: { list: [{ id: "main" }, { id: "other" }] },
    tools: { alsoAllow: ["node.invoke"] },
    limits: { artifactBytes: 3_000_000, ...limits },
  });
const gateway = await startGateway({ config: settings() });
const peer = await startGateway({
  config: settings({ pairingSeconds: 1, deviceSeconds: 1 }),
  databaseUrl: gateway.databaseUrl,
});
afterAll(() => Promise.all([gateway.stop(), peer.stop(), model.stop()]));
const { devices } = gateway.client.api;

const find = async (name: string) => (await devices.list.query()).items.find((each) => each.name === name)!;
const invite = async () => (await devices.invite.mutate({})).code;
const ask = (node: string, command: string, agentId = "main", at = gateway) =>
  invoke(at, { tool: "node.invoke", parameters: { node, command }, agentId });
const pair = (code: string, name: string) =>
  gateway.fetch("/v1/device/pair", { key: null, body: { code, name, commands: ["location.get"] } });

async function connect(name: string, handlers: DeviceHandlers = HANDLERS, url = gateway.url, approve = true) {
  const states: DeviceState["state"][] = [];
  const onState = ({ state }: DeviceState) => states.push(state);
  const connection = await connectDevice({ url, code: await invite(), name, handlers, onState });
  onTestFinished(() => connection.close());
  const reaches = (state: string) => until(() => states.at(-1) === state);
  const { id } = await find(name);
  if (approve) await devices.approve.mutate({ id, commands: Object.keys(handlers) as DeviceCommand[] });
  await reaches(approve ? "ready" : "pending");
  return { ...connection, id, reaches };
}

/** A device that takes a call and never answers it. */
function stuck() {
  const held = gate();
  const signals: AbortSignal[] = [];
  const handlers: DeviceHandlers = {
    "location.get": (_params, { signal }) => (signals.push(signal), held.wait().then(() => HERE)),
  };
  return { handlers, reached: held.reached, told: () => until(() => signals[0]?.aborted) };
}

test("a code works once, however it is typed, and not after its time", async () => {
  const { code, link } = await devices.invite.mutate({ origin: "https://muster.example/devices" });
  expect(link).toBe(`https://muster.example/device#${code}`);
  expect((await pair(code.toLowerCase().replaceAll("-", " "), "typed")).status).toBe(200);
  expect((await pair(code, "second")).status).toBe(401);
  const next = await invite();
  expect((await pair(next, "TYPED")).status).toBe(409);
  expect((await pair(next, "renamed")).status).toBe(200);
  const brief = await peer.client.api.devices.invite.mutate({});
  await until(() => Date.now() > Date.parse(brief.expiresAt));
  expect((await pair(brief.code, "late")).status).toBe(401);
});

test("a device does only what it is granted, for the agents that it is granted to", async () => {
  const { id, reaches } = await connect("Phone", HANDLERS, gateway.url, false);
  expect((await ask("Phone", "location.get")).status).toBe(404);
  expect((await refusalOf(devices.grant.mutate({ id, commands: [] }))).type).toBe("conflict");
  expect((await refusalOf(devices.approve.mutate({ id, commands: ["screen.record"] }))).message).toContain(
    "does not offer",
  );
  await devices.approve.mutate({ id, commands: ["location.get"], agents: ["main"] });
  await reaches("ready");
  expect((await ask("phone", "location.get")).result?.details).toMatchObject(HERE);
  expect(await ask(id, "camera.snap")).toMatchObject({ status: 403, error: { rule: "device.commands" } });
  expect(await devices.grant.mutate({ id, commands: ["camera.snap"] })).toMatchObject({
    agents: ["main"],
    online: true,
  });
  expect((await ask("Phone", "location.get")).status).toBe(403);
  expect((await ask("Phone", "camera.snap", "other")).error?.message).toBe(
    'There is no device "Phone". This agent\'s devices: none.',
  );
  expect((await trail(gateway, { target: id })).map(({ action }) => action)).toEqual([
    "device.pair",
    "device.approve",
    "device.approve",
  ]);
});

test("a device on another gateway sends snaps and clips, which have their session's visibility", async () => {
  await connect("far", HANDLERS, peer.url);
  const stranger = await issue(gateway, { agents: ["other"] });
  for (const [command, bytes, blocks] of [
    ["camera.snap", PHOTO, ["text", "image"]],
    ["camera.clip", CLIP, ["text"]],
  ] as const) {
    const { content, details } = (await ask("far", command)).result!;
    expect(content.map(({ type }) => type)).toEqual(blocks);
    const path = `/v1/artifacts/${(details as { artifacts: Artifact[] }).artifacts[0]!.id}`;
    expect(bytes.equals(await (await gateway.fetch(path)).bytes())).toBe(true);
    expect((await gateway.fetch(path, { key: stranger.key })).status).toBe(404);
  }
  const task = await turn(
    gateway.client,
    "agent:main:where",
    order("node_invoke", { node: "far", command: "location.get" }),
  );
  expect(JSON.parse(task.result!)).toEqual(HERE);
});

test.each([
  ["limits.artifactBytes", "camera.clip", () => new Blob([CLIP, CLIP], { type: "video/webm" })],
  ["Only images", "camera.snap", () => new Blob(["<svg/>"], { type: "image/svg+xml" })],
  ["starts with image/", "camera.snap", HANDLERS["camera.clip"]],
  ["latitude", "location.get", () => ({ latitude: 100, longitude: 0 })],
  ["lens cap", "camera.snap", () => Promise.reject(new Error("lens cap"))],
])("a bad result is refused, and the caller is told: %s", async (cause, command, handler) => {
  const { id } = await connect(`bad ${cause.length}${command}`, { [command]: handler });
  expect((await ask(id, command)).error?.message).toContain(cause);
});

test("a token and an API key open nothing of each other's, and an upload is refused unread", async () => {
  const { token } = await connect("token");
  for (const path of ["/v1/tools", "/trpc/devices.list"])
    expect((await gateway.fetch(path, { key: token })).status).toBe(401);
  expect((await gateway.fetch("/v1/device/stream")).status).toBe(401);
  const headers = { authorization: "Bearer wrong", "content-type": "application/octet-stream", "content-length": 1000 };
  const upload = request(`${gateway.url}/v1/device/calls/any/result`, { method: "POST", headers });
  upload.on("error", () => {}).flushHeaders();
  expect(((await once(upload, "response")) as IncomingMessage[])[0]?.statusCode).toBe(401);
  upload.destroy();
});

test("an offline device fails, and its token brings it back, on whichever gateway it reaches last", async () => {
  const first = await connect("roaming");
  const second = await connectDevice({ url: peer.url, token: first.token, handlers: HANDLERS });
  await first.reaches("replaced");
  expect((await ask("roaming", "location.get")).status).toBe(200);
  await second.close();
  await until(async () => !(await find("roaming")).online);
  expect(await ask("roaming", "location.get")).toMatchObject({
    status: 503,
    error: { message: expect.stringContaining("offline") },
  });
});

test("a device whose stream is open but deaf counts as offline", async () => {
  const { id, token } = (await (await pair(await invite(), "asleep")).json()) as { id: string; token: string };
  await devices.approve.mutate({ id, commands: ["location.get"] });
  const stream = await gateway.fetch("/v1/device/stream", { key: token });
  await until(async () => (await find("asleep")).online);
  expect((await ask("asleep", "location.get")).error?.message).toContain("is offline");
  expect(await stream.text()).toContain("location.get");
});

test.each(["revoke", "grant"] as const)("%s ends a call in flight on another gateway", async (action) => {
  const { handlers, reached, told } = stuck();
  const { id, token, reaches } = await connect(action, handlers, peer.url);
  const answer = ask(id, "location.get");
  await reached;
  await (action === "revoke" ? devices.revoke.mutate({ id }) : devices.grant.mutate({ id, commands: [] }));
  expect((await answer).status).toBe(403);
  await told();
  await reaches(action === "revoke" ? "revoked" : "ready");
  const accept = await peer.fetch("/v1/device/calls/any/accept", { key: token, method: "POST" });
  expect(accept.status).toBe(action === "revoke" ? 401 : 404);
});

test("a device that never answers runs into its limit", async () => {
  await connect("slow", stuck().handlers);
  expect((await ask("slow", "location.get", "main", peer)).error?.rule).toBe("limits.deviceSeconds");
});

test("a device comes back by itself after its gateway restarts", async () => {
  await connect("patient", HANDLERS, peer.url);
  await peer.restart();
  expect((await until(async () => (await ask("patient", "location.get")).result)).details).toMatchObject(HERE);
});

test("wrong codes are throttled, and a right one still works", async () => {
  await until(async () => (await pair("0000-0000-0000", "guess")).status === 429);
  expect((await pair(await invite(), "honest")).status).toBe(200);
});
