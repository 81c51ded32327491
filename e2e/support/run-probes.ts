import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "@muster/client";
import { textOf } from "@muster/protocol";
import { type Gateway, type Reply, type Script, until, type Watcher } from "./index.ts";

/** One model for many tests: each registers a script under a name, and gets a session whose messages reach it. */
export function scripts() {
  const byName = new Map<string, Script>();
  const route: Script = (request) => byName.get(request.lastUser.split(" ")[0]!)!(request);
  function add(script: Script) {
    const name = `case${byName.size}`;
    byName.set(name, script);
    return { name, sessionKey: `agent:main:${name}` };
  }
  return { route, add };
}

export function bash(command: string, more: object = {}): Reply {
  return { calls: [{ name: "bash", args: { command, ...more } }] };
}

/** Runs the command, and then repeats what it was told of it. */
export function runsCommand(command: string, more?: object): Script {
  return ({ lastToolResult }) => (lastToolResult === undefined ? bash(command, more) : `saw: ${lastToolResult}`);
}

export async function send(client: Client, sessionKey: string, message: string) {
  return (await client.api.sessions.send.mutate({ sessionKey, message })).taskId;
}

export async function transcript(client: Client, sessionKey: string) {
  const { items } = await client.api.sessions.history.query({ sessionKey, limit: 200 });
  return items.map(({ role, content }) => `${role}: ${textOf(content)}`);
}

export async function outcomes(client: Client, id: string) {
  return (await client.api.tasks.detail.query({ id })).attempts.map((attempt) => attempt.outcome);
}

/** Waits for a command to write whole lines to a file in the default agent's workspace. */
export function written(gateway: Gateway, name: string) {
  const path = join(gateway.workspace("main"), name);
  return until(() => {
    const text = existsSync(path) ? readFileSync(path, "utf8") : "";
    return text.endsWith("\n") && text;
  }, 30_000);
}

export function durable({ events }: Pick<Watcher, "events">) {
  return events.filter((event) => "seq" in event);
}

export function sawEnd(watcher: Pick<Watcher, "events">, taskId: string) {
  const isEnd = (event: Watcher["events"][number]) =>
    event.type === "task" && event.taskId === taskId && event.task.finishedAt !== null;
  return until(() => watcher.events.some(isEnd), 30_000);
}

/** Every stored event of a session, by another way than its stream. */
export async function storedEvents(gateway: Gateway, sessionKey: string) {
  const lines = await (await gateway.fetch(`/v1/sessions/export?sessionKey=${sessionKey}`)).text();
  return lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}
