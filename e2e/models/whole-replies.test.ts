import { textOf } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { invoke, obedient, order } from "../support/access.ts";
import { startDiscord, DISCORD_TOKEN } from "../support/chat/discord.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";

const CODE = "Use this.\n\n```xml\n<tool_call>\n<think>\n```\n\nAnd the rest.";
const LONG = Array.from({ length: 600 }, (_, index) => `Line ${index}.`).join("\n");
/** By cue, what the model writes and what the asker gets. */
const REPLIES: Record<string, [string, string]> = {
  code: [`<think>\nI ponder.\n</think>\n\n${CODE}`, CODE],
  harmony: ["<|channel|>analysis<|message|>I ponder.<|end|><|start|>assistant<|channel|>final<|message|>Yes.", "Yes."],
  trailing: ["Nothing new.\n\nNO_REPLY", "Nothing new."],
  silent: ["[THINK]I ponder.[/THINK] NO_REPLY.", ""],
  long: [`<think>${"I ponder. ".repeat(400)}</think>${LONG}\nNO_REPLY`, LONG],
};
const PRE_OPENED = `${"I ponder. ".repeat(400)}\n</think>\n\nYes.`;

const model = await startModel((request) =>
  request.lastUser === "pre-opened"
    ? PRE_OPENED
    : (REPLIES[request.lastUser.split("\n").at(-2) ?? request.lastUser]?.[0] ?? obedient(request)),
);
const discord = await startDiscord();
const channels = { discord: { token: DISCORD_TOKEN, apiRoot: discord.url, dmPolicy: "open", allowFrom: ["*"] } };
/** Each cue is a turn of its own. */
const inbound = { debounceMs: 0 };
const config = configFor(model, { channels, messages: { inbound }, limits: { toolOutputModelBytes: 4000 } });
const gateway = await startGateway({ config });
const { api } = gateway.client;
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop()]);
  discord.close();
});

async function completion(content: string, stream: boolean) {
  const body = { model: "muster", stream, messages: [{ role: "user", content }] };
  const text = await (await gateway.fetch("/v1/chat/completions", { body })).text();
  if (!stream) return JSON.parse(text).choices[0].message.content;
  const chunks = Array.from(text.matchAll(/^data: (\{.*)/gm), ([, data]) => JSON.parse(data!));
  return chunks.map(({ choices }) => choices[0].delta.content ?? "").join("");
}

test.each(Object.entries(REPLIES))("every face gives the same %s reply", async (cue, [, answer]) => {
  const sessionKey = `agent:main:${cue}`;
  let streamed = "";
  let task;
  for await (const event of await gateway.client.send({ sessionKey, message: cue })) {
    if (event.type === "text") streamed += event.text;
    if (event.type === "end") task = event.task;
    expect(event.type).not.toBe("restart");
  }
  expect(task).toMatchObject({ status: "succeeded", result: answer });
  expect([streamed, await completion(cue, true), await completion(cue, false)]).toEqual([answer, answer, answer]);

  const params = { name: "muster_ask", arguments: { message: cue } };
  const overMcp = await gateway.fetch("/mcp", { body: { jsonrpc: "2.0", id: 1, method: "tools/call", params } });
  expect(JSON.parse(/^data: (.*)/m.exec(await overMcp.text())![1]!).result.structuredContent.result).toBe(answer);
  if (answer === LONG) return;
  const details = async (tool: string, parameters: object) =>
    (await invoke(gateway, { tool, sessionKey, parameters })).result?.details as Record<string, any>;
  const { messages } = await details("sessions_history", { sessionKey });
  expect(messages.map(({ text }: { text: string }) => text)).toEqual([cue, answer].filter(Boolean));
  const { taskId } = await details("sessions_spawn", { message: cue });
  await until(async () => (await api.tasks.get.query({ id: taskId })).deliveryStatus === "delivered");
  const report = (await api.sessions.history.query({ sessionKey })).items.findLast(({ role }) => role === "user")!;
  expect(textOf(report.content).split("succeeded.")[1]).toBe(answer ? `\n\n${answer}` : " It gave no reply.");
});

test("a chat gets each reply whole, with no reasoning or token in any piece", async () => {
  for (const cue of ["silent", "code", "long", "trailing"]) discord.say("7", cue);
  const texts = await until(async () => {
    const all = await discord.texts("17");
    return all.at(-1) === "Nothing new." && all;
  });
  expect(texts.join("\n")).toBe([CODE, LONG, "Nothing new."].join("\n"));
});

test("a parent is told that a long result is cut, and can read all of it", async () => {
  const sessionKey = "agent:main:parent";
  const { taskId } = JSON.parse(
    (await turn(gateway.client, sessionKey, order("sessions_spawn", { message: "long" }))).result!,
  );
  await finished(gateway.client, taskId);
  await until(() => model.requests.some(({ lastUser }) => /left out.*action "read"/.test(lastUser)));
  expect((await api.tasks.get.query({ id: taskId })).deliveryError).toContain("limits.toolOutputModelBytes");
  const read = (from: string, offset: number) =>
    turn(gateway.client, from, order("subagents", { action: "read", taskId, offset }));
  const [, first, offset] = /^([^]*)\n\[It goes on at offset (\d+)/.exec((await read(sessionKey, 0)).result!)!;
  expect(first! + (await read(sessionKey, Number(offset))).result).toBe(`${LONG}\n[The reply ends here.]`);
  expect((await read("agent:main:stranger", 0)).result).toContain("started no task");
});

test("reasoning with no opening tag is taken back from a stream, and then held back for that model", async () => {
  let shown = "";
  for await (const event of await gateway.client.send({ sessionKey: "agent:main:pre", message: "pre-opened" })) {
    if (event.type === "text") shown += event.text;
    if (event.type === "restart") shown = "";
  }
  expect(shown).toBe("Yes.");
  expect(await completion("pre-opened", true)).toBe("Yes.");
  expect(await completion("trailing", true)).toBe("Nothing new.");
});
