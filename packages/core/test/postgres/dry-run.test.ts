import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { invokeTool } from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { app, admin, newKey } = await startCore({ config: { agents: { list: [{ id: "main" }, { id: "other" }] } } });
const { workspace } = app.config.current.agents.get("main");
await mkdir(join(workspace, "folder"), { recursive: true });
await writeFile(join(workspace, "note.txt"), "one two two");
await symlink("..", join(workspace, "out"));

async function state() {
  const tables = ["tasks", "sessions", "canvases", "outbox", "processes", "approvals", "graphile_worker.jobs"];
  const rows = await Promise.all(tables.map(async (table) => (await app.db.pool.query(`TABLE ${table}`)).rows));
  return [rows, await readdir(workspace), await readFile(join(workspace, "note.txt"), "utf8")];
}

const verdictOf = (tool: string, parameters: object, dryRun: boolean) =>
  invokeTool(admin, { tool, parameters, dryRun }).then(
    () => "ok",
    ({ type, message }) => `${type}: ${message}`,
  );
const edit = (oldText: string, path = "note.txt") => ({ path, edits: [{ oldText, newText: "1" }] });

test.for([
  ["write", { path: "../x", content: "" }, "outside the workspace"],
  ["write", { path: "out/x", content: "" }, "outside the workspace"],
  ["write", { path: ".git/hooks/pre-commit", content: "" }, "acts on unasked"],
  ["write", { path: "folder", content: "" }, "is a folder"],
  ["write", { path: "note.txt/x", content: "" }, "not a directory"],
  ["write", { path: "new/deep/x.txt", content: "x" }, "ok"],
  ["edit", edit("three"), "tool_error"],
  ["edit", edit("two"), "tool_error"],
  ["edit", edit("one", "missing.txt"), "tool_error"],
  ["edit", edit("one"), "ok"],
  ["read", { path: "../x" }, "outside the workspace"],
  ["grep", { pattern: "(" }, "tool_error"],
  ["bash", { command: "touch made", workdir: "nowhere" }, "tool_error"],
  ["bash", { command: "touch made", workdir: "folder/.." }, "ok"],
  ["bash", { command: "touch later", background: true, workdir: "nowhere" }, "tool_error"],
  ["process", { action: "kill", sessionId: "none" }, "none"],
  ["sessions_history", { sessionKey: "agent:main:missing" }, "not_found"],
  ["sessions_send", { sessionKey: "agent:main:missing", message: "hi" }, "not_found"],
  ["sessions_send", { sessionKey: "agent:main:main", message: "hi", timeoutSeconds: 0 }, "ok"],
  ["sessions_spawn", { message: "hi", agentId: "other" }, "may not spawn"],
  ["sessions_spawn", { message: "hi" }, "ok"],
  ["sessions", { action: "patch", label: "named" }, "ok"],
  ["conversations_send", { conversationRef: "none", message: "hi" }, "not_found"],
  ["message", { media: "missing.txt" }, "tool_error"],
  ["message", { media: "note.txt" }, "ok"],
  ["canvas.push", { html: "<p>" }, "ok"],
] as const)("a dry run of %s %j changes nothing, and ends as the real call does", async ([tool, parameters, said]) => {
  const before = await state();
  const dry = await verdictOf(tool, parameters, true);
  expect(await state()).toEqual(before);
  expect(dry).toContain(said);
  expect(await verdictOf(tool, parameters, false)).toBe(dry);
});

test("a dry run says that a locked file would need approval, and asks nobody", async () => {
  const limited = await newKey({ tools: ["write"] });
  const dry = async (ctx, path: string) =>
    (await invokeTool(ctx, { tool: "write", sessionKey: "main", parameters: { path, content: "x" }, dryRun: true }))
      .result.details;
  const before = await state();
  expect(await dry(limited, "AGENTS.md")).toMatchObject({ needsApproval: true, rehearsed: true });
  expect(await dry(limited, "plain.md")).toMatchObject({ needsApproval: false });
  expect(await dry(admin, "AGENTS.md")).toMatchObject({ needsApproval: false });
  expect(await state()).toEqual(before);
});

test("a dry run that cannot try the call says so", async () => {
  const parameters = { action: "navigate", url: "http://127.0.0.1:1/" };
  const { result } = await invokeTool(admin, { tool: "browser", parameters, dryRun: true });
  expect(result).toMatchObject({
    details: { rehearsed: false },
    content: [{ text: expect.stringContaining("may still refuse") }],
  });
});
