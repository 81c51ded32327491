import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Artifact, CanvasChange } from "@muster/protocol";
import { chromium, type Frame } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { findChromium } from "../../scripts/chromium.mjs";
import { invoke, issue, obedient, order, refusalOf } from "../support/access.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

let connections = 0;
const outside = createServer((_request, response) => response.end()).on("connection", () => connections++);
await once(outside.listen(0, "127.0.0.1"), "listening");
const outsideHost = `127.0.0.1:${(outside.address() as AddressInfo).port}`;

const model = await startModel(obedient);
const configWith = (limits = {}) =>
  configFor(model, {
    agents: { list: [{ id: "main" }, { id: "other" }] },
    // What the browser tool may reach is nothing to the canvas.
    browser: { allowPrivateNetwork: true },
    limits: { canvasBytes: 5000, ...limits },
  });
const gateway = await startGateway({ config: configWith() });
const { api } = gateway.client;
afterAll(() => Promise.all([gateway.stop(), model.stop(), outside[Symbol.asyncDispose]()]));

async function newCanvas(html: string) {
  const { sessionKey } = await api.sessions.create.mutate({ agentId: "main" });
  const call = (name: string, parameters = {}) => invoke(gateway, { tool: `canvas.${name}`, sessionKey, parameters });
  async function details(name: string, parameters = {}) {
    const { result, error } = await call(name, parameters);
    if (!result) throw new Error(error?.message);
    return result.details as { result: unknown; revision: number; snapshot: string; artifacts: Artifact[] };
  }
  await details("push", { html });
  return {
    session: { sessionKey },
    path: `/v1/canvas?sessionKey=${sessionKey}`,
    call,
    details,
    run: async (script: string) => (await details("eval", { script })).result,
  };
}

test("watchers hear of a model's push, of a reset, and of the session's reset", async () => {
  const { session, call } = await newCanvas("<p>first</p>");
  const changes: CanvasChange[] = [];
  const subscription = api.canvas.changes.subscribe(session, { onData: (change) => changes.push(change) });
  await until(() => changes.length === 1);
  await turn(gateway.client, session.sessionKey, order("canvas_push", { html: "<p>second</p>" }));
  await until(() => changes.length === 2);
  expect(await api.canvas.get.query(session)).toMatchObject({ html: "<p>second</p>", redacted: false });
  await call("reset");
  await until(() => changes.length === 3);
  await call("push", { html: "<p>third</p>" });
  await until(() => changes.length === 4);
  await api.sessions.reset.mutate(session);
  await until(() => changes.length === 5);
  subscription.unsubscribe();
  expect(changes.map(({ revision, empty }) => `${revision} ${empty}`).join()).toBe(
    "1 false,2 false,3 true,4 false,0 true",
  );
  expect((await api.canvas.get.query(session)).html).toBe("");
});

test("a viewer gets it redacted, a stranger not at all, and too much is refused", async () => {
  const { session, path, call } = await newCanvas(`<p>${gateway.adminKey}</p>`);
  expect((await call("push", { html: "é".repeat(2501) })).error?.rule).toBe("limits.canvasBytes");
  expect(await (await gateway.fetch(path)).text()).toContain(gateway.adminKey);
  const viewer = await issue(gateway, { role: "viewer" });
  const page = await (await gateway.fetch(path, { key: viewer.key })).text();
  const view = await viewer.client.api.canvas.get.query(session);
  expect(view).toMatchObject({ redacted: true, empty: false });
  expect(page).toContain(view.html);
  expect(page).not.toContain(gateway.adminKey);
  const stranger = await issue(gateway, { agents: ["other"] });
  expect((await refusalOf(stranger.client.api.canvas.get.query(session))).type).toBe("not_found");
  expect((await gateway.fetch(path, { key: stranger.key })).status).toBe(404);
});

test("a script that fails, never ends or only reads leaves the canvas as it was", async () => {
  const { session, call, run } = await newCanvas("<h1>Hello</h1>");
  const failure = async (script: string) => (await call("eval", { script })).error?.message;
  expect(await failure("document.body.remove(); missing()")).toContain("missing is not defined");
  expect(await failure("1 +")).toMatch(/^script: /);
  await gateway.applyConfig(configWith({ commandSeconds: 2 }));
  const endless = await failure("document.body.remove(); while (true);");
  await gateway.applyConfig(configWith());
  expect(endless).toContain("Stopped after 2 s");
  expect(await run("document.querySelector('h1').textContent")).toBe("Hello");
  expect(await api.canvas.get.query(session)).toMatchObject({ revision: 1, scripts: [] });
});

test("a script has no network", async () => {
  const { run } = await newCanvas(`<img src="http://${outsideHost}/image">`);
  const outcome = await run(`
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "turn:${outsideHost}?transport=tcp", username: "u", credential: "c" }] });
    peer.createDataChannel("");
    peer.setLocalDescription();
    await new Promise((done) => (peer.onicecandidate = ({ candidate }) => candidate || done()));
    return fetch("http://${outsideHost}", { mode: "no-cors" }).then(() => "reached", () => "refused");`);
  expect([outcome, connections]).toEqual(["refused", 0]);
});

test("in a real browser it shows its evals and reaches nothing, in a frame or in a tab of its own", async () => {
  const { path, run } = await newCanvas("<h1>Pushed</h1><!-- left open");
  await run(`document.querySelector("h1").textContent = "</script>Evaluated"`);
  await using browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage();
  await page.request.post(`${gateway.url}/auth/sign-in`, { data: { key: gateway.adminKey } });

  async function expectConfined(frame: Frame) {
    await until(async () => (await frame.textContent("h1")) === "</script>Evaluated");
    const reached = await frame.evaluate(`(async () => {
      const attempts = {
        parent: () => top.document.title,
        cookie: () => document.cookie,
        storage: () => localStorage.length,
        gateway: () => fetch("${gateway.url}/healthz", { mode: "no-cors" }),
        outside: () => fetch("http://${outsideHost}", { mode: "no-cors" }),
        image: () => Object.assign(new Image(), { src: "http://${outsideHost}" }).decode(),
        top: () => (top.location = "http://${outsideHost}"),
        popup: () => open("http://${outsideHost}").closed,
        itself: () => document.title,
      };
      document.body.appendChild(Object.assign(document.createElement("form"), { action: "http://${outsideHost}" })).submit();
      const results = await Promise.allSettled(Object.values(attempts).map(async (attempt) => attempt()));
      return [origin, ...Object.keys(attempts).filter((_, index) => results[index].status === "fulfilled")];
    })()`);
    expect(reached).toEqual(["null", "itself"]);
  }

  // The frame has no sandbox attribute, so all that holds it is the response's own policy.
  await page.goto(`${gateway.url}/healthz`);
  await page.setContent(`<iframe src="${path}&revision=2"></iframe>`);
  await expectConfined(page.frames()[1]!);

  await page.goto(gateway.url + path);
  const frame = page.frames()[1]!;
  await expectConfined(frame);
  await frame.evaluate(`void setTimeout(() => (location = "http://${outsideHost}"))`);
  await until(() => frame.url() !== "about:srcdoc");
  expect([page.url(), connections]).toEqual([gateway.url + path, 0]);
});

test("evals build on each other with nobody watching, and survive a restart", async () => {
  const { run, details } = await newCanvas(`<ul></ul><script>
    let count = 0;
    const add = () => document.querySelector("ul").insertAdjacentHTML("beforeend", "<li>item " + ++count);
    onload = add;
  </script>`);
  expect(await run("add(); ({ count })")).toEqual({ count: 2 });
  expect(await run("await new Promise((done) => setTimeout(done)); add(); return count")).toBe(3);
  await gateway.kill();
  await gateway.restart();
  const { snapshot, artifacts } = await details("snapshot");
  expect(snapshot.match(/item \d/g)).toEqual(["item 1", "item 2", "item 3"]);
  expect((await gateway.fetch(`/v1/artifacts/${artifacts[0]?.id}`)).headers.get("content-type")).toBe("image/png");
});
