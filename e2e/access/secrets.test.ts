import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order, toolListed } from "../support/access.ts";
import { hook, HOOK_SECRET, startReceiver } from "../support/chat/webhook.ts";
import { configFor, startGateway, startModel, turn, until } from "../support/index.ts";

const [TOKEN, OWN, MCP] = ["x7Kq92mZ/p4Lw81+vRt5Yb", "o4Wn63tX8aQ1zP7e", "m2Cp95sV3dK6hJ0u"];
const MASK = /\[secret:[\da-f]{8}\]/;

const receiver = await startReceiver();
const model = await startModel((request) =>
  request.lastUser.includes("blurt") ? `It is ${TOKEN}` : obedient(request),
);
const gateway = await startGateway({
  config: configFor(model, {
    tools: {
      exec: { env: { DEPLOY: TOKEN, NODE_ENV: "production" } },
      custom: { own: { description: "Prints", command: ["printenv", "OWN"], env: { OWN } } },
    },
    mcp: {
      servers: {
        up: {
          command: process.execPath,
          args: [join(import.meta.dirname, "../support/programs/mcp-server.mjs")],
          env: { MCP },
        },
      },
    },
    channels: { webhook: { accounts: { ops: { secret: HOOK_SECRET, url: receiver.url } } } },
    limits: { toolOutputModelBytes: 2000 },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]).finally(() => receiver.close()));
const workspace = gateway.workspace("main");
await mkdir(workspace, { recursive: true });
await toolListed(gateway, "up__about");

let sessions = 0;
/** What the model reads as the call's result. */
async function seen(tool: string, args: object) {
  await turn(gateway.client, `agent:main:s${sessions++}`, order(tool, args));
  return model.requests.at(-1)!.lastToolResult!;
}
const call = (tool: string, parameters: object) => invoke(gateway, { tool, parameters });
/** Whether there is a mask, and no six characters of the secret. */
const hides = (text: string, secret = TOKEN) =>
  MASK.test(text) &&
  !Array.from(secret.slice(5), (_, at) => secret.slice(at, at + 6)).some((part) => text.includes(part));

test("a command's output has masks for secrets, and other values as they are", async () => {
  const output = await seen("bash", { command: "env" });
  expect(output).toSatisfy(hides);
  expect(output).toContain("NODE_ENV=production\n");
  expect(output).toMatch(/^PATH=\/[^[]+$/m);
});

test("so have curl's Basic auth and URL encoding", async () => {
  const command = `curl -sv --noproxy '*' -u "me:$DEPLOY" -G --data-urlencode "t=$DEPLOY" ${gateway.url}/healthz`;
  const output = await seen("bash", { command });
  expect(output).toMatch(/Authorization: Basic bWU6\[secret:\w+\]\r?\n/);
  expect(output).toMatch(/GET \/healthz\?t=\[secret:\w+\] /);
});

test.each([
  ["comes in two chunks", 'printf %s "${DEPLOY:0:9}"; sleep 0.3; printf %s "${DEPLOY:9}"'],
  ["lies across the cut of a long output", 'for i in {1..500}; do printf %s "$DEPLOY"; done'],
  ["is cut by the command", 'printf %s "$DEPLOY" | head -c 18'],
])("a secret that %s is masked, as it streams too", async (_, command) => {
  let streamed = "";
  const result = await new Promise((resolve, reject) =>
    gateway.client.api.tools.stream.subscribe(
      { tool: "bash", parameters: { command }, idempotencyKey: crypto.randomUUID() },
      {
        onData: (event) =>
          event.type === "output" ? (streamed += event.text) : event.type === "result" && resolve(event),
        onError: reject,
      },
    ),
  );
  expect(streamed).toSatisfy(hides);
  expect(JSON.stringify(result)).toSatisfy(hides);
});

test("own tools, MCP servers, errors and the gateway's own secrets", async () => {
  expect(await seen("own", {})).toSatisfy((text: string) => hides(text, OWN));
  expect(JSON.stringify(await call("up__about", {}))).toSatisfy((text: string) => hides(text, MCP));
  expect((await call("read", { path: OWN })).error!.message).toSatisfy((text: string) => hides(text, OWN));
  await writeFile(join(workspace, "copy"), gateway.adminKey);
  expect(await seen("read", { path: "copy" })).toSatisfy((text: string) => hides(text, gateway.adminKey));
});

test("a background process's log is masked from any offset", async () => {
  const started = await call("bash", { command: 'printf %s "$DEPLOY"', background: true });
  const { sessionId } = started.result!.details as { sessionId: string };
  const log = async (offset: number) =>
    textOf((await call("process", { action: "log", sessionId, offset })).result!.content);
  await until(async () => (await log(0)).includes("exited"));
  expect(await log(0)).toSatisfy(hides);
  expect(await log(8)).not.toContain(TOKEN.slice(8));
});

test("a chat gets no secret, and a model reads none in its prompt or in a message", async () => {
  await writeFile(join(workspace, "TOOLS.md"), `Deploy with ${TOKEN}`);
  await hook(gateway, { conversation: "c", sender: "ann", text: `blurt ${TOKEN}` });
  expect((await receiver.texts("c")).join()).toSatisfy(hides);
  await turn(gateway.client, "agent:main:prompt", "hello");
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/Deploy with \[secret:/);
  expect(JSON.stringify(model.requests)).not.toContain(TOKEN);
});

test("no mask is written over a secret, after a restart either, and none moves a secret elsewhere", async () => {
  const path = join(workspace, ".env");
  const file = (port: number, name = "A") => `PORT=${port}\r\n${name}=${TOKEN}\r\nB=${encodeURIComponent(TOKEN)}\r\n`;
  await writeFile(path, file(1));
  const read = await seen("read", { path: ".env" });
  const [mask] = MASK.exec(read)!;
  expect(read).toSatisfy(hides);
  expect(await seen("grep", { pattern: "A=", path: ".env" })).toSatisfy(hides);
  await gateway.restart();

  await seen("write", { path: ".env", content: read.replace("PORT=1", "PORT=2") });
  expect(await readFile(path, "utf8")).toBe(file(2));
  const edit = (oldText: string, newText: string) => call("edit", { path: ".env", edits: [{ oldText, newText }] });
  expect(JSON.stringify(await edit("PORT=2", "PORT=3"))).toSatisfy(hides);
  await edit(`A=${mask}`, `C=${mask}`);
  expect(await readFile(path, "utf8")).toBe(file(3, "C"));

  expect((await edit(`C=${TOKEN.slice(0, 1)}`, "C=")).error?.message).toContain("is not in the file");
  const refusals = await Promise.all([
    edit("PORT=3", "[secret:00000000]"),
    call("write", { path: "moved", content: mask }),
    call("bash", { command: `echo C=${mask} > .env` }),
    call("up__echo", { text: mask }),
  ]);
  for (const { error } of refusals) expect(error?.message).toContain("stands for a secret");
  expect(await readFile(path, "utf8")).toBe(file(3, "C"));
  expect(existsSync(join(workspace, "moved"))).toBe(false);
});

test("nor in a large file of nothing but secrets, which is masked a slice at a time", async () => {
  const [path, secrets] = [join(workspace, "many.txt"), `${TOKEN}\n`.repeat(40_000)];
  await writeFile(path, `${secrets}[secret:00000000] old`);
  await call("edit", { path, edits: [{ oldText: " old", newText: " new" }] });
  expect((await readFile(path, "utf8")) === `${secrets}[secret:00000000] new`).toBe(true);
});

test.each(["LE", "BE"])("nor in a UTF-16%s file", async (order) => {
  const path = join(workspace, "wide.ini");
  const file = (port: number) => {
    const bytes = Buffer.from(`\ufeffport=${port}\r\ntoken=${TOKEN}\r\n`, "utf16le");
    return order === "BE" ? bytes.swap16() : bytes;
  };
  await writeFile(path, file(1));
  const read = await seen("read", { path: "wide.ini" });
  expect(read).toSatisfy(hides);
  await call("write", { path: "wide.ini", content: read.replace("port=1", "port=2") });
  expect(await readFile(path)).toEqual(file(2));
});
