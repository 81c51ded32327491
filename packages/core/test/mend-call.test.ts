import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { CallSite } from "../src/tools/tool.ts";
import { fitArguments } from "../src/tools/mend/fit-value.ts";
import { mendCall } from "../src/tools/mend/mend-call.ts";
import { TOOLS } from "../src/tools/registry.ts";

const site = { tools: TOOLS } as CallSite;
const edits = [{ oldText: "a", newText: "1" }];
const path = "f";
const command = "ls";

test.each<[string, Record<string, unknown>, string, object]>([
  ["read", { path, offset: "2", limit: null }, "read", { path, offset: 2 }],
  ["Read", { file_path: path, offset: 0, limit: "" }, "read", { path, offset: 1 }],
  [
    "default_api.read_file",
    { absolute_path: path, start_line: "3", end_line: 5 },
    "read",
    { path, offset: 3, limit: 3 },
  ],
  ["functions.read:0", { arguments: JSON.stringify(JSON.stringify({ path })) }, "read", { path }],
  ["read<|channel|>commentary", { path, filePath: path }, "read", { path }],
  ["str_replace_based_edit_tool", { command: "view", path, view_range: [2, -1] }, "read", { path, offset: 2 }],
  ["str_replace_editor", { command: "create", path, file_text: "{}" }, "write", { path, content: "{}" }],
  ["write_file", { file_path: path, content: "null" }, "write", { path, content: "null" }],
  ["edit", { path, edits: JSON.stringify(edits) }, "edit", { path, edits }],
  ["edit", { path, edits: edits[0] }, "edit", { path, edits }],
  ["edit", { path, old_text: "a", newText: "" }, "edit", { path, edits: [{ oldText: "a", newText: "" }] }],
  [
    "replace",
    { file_path: path, old_string: "a", new_string: "1", instruction: "x", expected_replacements: 1 },
    "edit",
    { path, edits },
  ],
  [
    "MultiEdit",
    { filePath: path, edits: [{ old_string: "a", new_string: "1", replace_all: "True" }] },
    "edit",
    { path, edits: [{ ...edits[0], replaceAll: true }] },
  ],
  [
    "Bash",
    { command, description: "List", timeout: 120_000, run_in_background: "false" },
    "bash",
    { command, timeoutSeconds: 120, background: false },
  ],
  ["bash", { command, timeout: "30", env: { PORT: 80 } }, "bash", { command, timeoutSeconds: 30, env: { PORT: "80" } }],
  [
    "exec",
    { command, timeout: 1800, pty: false, env: '{"A":"1"}' },
    "bash",
    { command, timeoutSeconds: 1800, env: { A: "1" } },
  ],
  [
    "shell",
    { command: ["bash", "-lc", "ls | wc"], timeout_ms: 500 },
    "bash",
    { command: "ls | wc", timeoutSeconds: 0.5 },
  ],
  ["shell", { command: ["echo", "it's $HOME", ""] }, "bash", { command: String.raw`echo 'it'\''s $HOME' ''` }],
  ["exec_command", { cmd: command, cwd: "a", yield_time_ms: 1000 }, "bash", { command, workdir: "a" }],
  [
    "run_shell_command",
    { command, dir_path: "a", is_background: true },
    "bash",
    { command, workdir: "a", background: true },
  ],
  ["BashOutput", { bash_id: "p" }, "process", { action: "poll", sessionId: "p" }],
  ["KillShell", { shell_id: "p" }, "process", { action: "kill", sessionId: "p" }],
  ["write_stdin", { session_id: "p", chars: "y\n" }, "process", { action: "write", sessionId: "p", data: "y\n" }],
  [
    "Grep",
    { pattern: "a", "-i": true, "-n": true, "-A": 2, output_mode: "content", head_limit: 5 },
    "grep",
    { pattern: "(?i)a", context: 2, limit: 5 },
  ],
  ["search_file_content", { pattern: "f(", literal: true, include: "*.ts" }, "grep", { pattern: "f\\(", glob: "*.ts" }],
  ["find", { pattern: "*.ts", path: null }, "glob", { pattern: "*.ts" }],
  ["sessions_list", { kinds: "Main", active_minutes: "5" }, "sessions_list", { kinds: ["main"], activeMinutes: 5 }],
  ["sessions", { action: "patch", label: null, pinned: null }, "sessions", { action: "patch", label: null }],
])("%s %j runs", (name, args, tool, expected) => {
  const mended = mendCall(site, name, args);
  expect([mended.tool?.name, mended.args]).toEqual([tool, expected]);
  expect(mended.tool?.parameters.safeParse(mended.args).error).toBeUndefined();
});

test.each<[string, Record<string, unknown>]>([
  ["read", { path: "a", file_path: "b" }],
  ["read", { path, offset: "1,000" }],
  ["read", { path, limit: 2, end_line: 9 }],
  ["write", { path, content: null }],
  ["write", { path, content: { a: 1 } }],
  ["write", { path, content: "a", append: true }],
  ["edit", { path, old_string: "a" }],
  ["edit", { path, old_string: "a", new_string: null }],
  ["edit", { path, edits, oldText: "b", newText: "c" }],
  ["edit", { path, edits: '[{"oldText":"a","newText":"b' }],
  ["replace", { path, old_string: "a", new_string: "b", expected_replacements: 2 }],
  ["bash", { command, timeout: 3000 }],
  ["bash", { command, pty: true }],
  ["bash", { command, background: "maybe" }],
  ["bash", { command, cmd: "rm a" }],
  ["grep", { pattern: "a", output_mode: "count" }],
  ["sessions_list", { kinds: "main,group" }],
])("%s %j is not guessed at", (name, args) => {
  const mended = mendCall(site, name, args);
  expect(mended.tool?.parameters.safeParse(mended.args).success).toBe(false);
});

test("too many values are left as they are, but a large file to write is one value", () => {
  const json = JSON.stringify(Array.from({ length: 20_000 }, () => edits[0]));
  const args = { path, edits: json };
  expect(mendCall(site, "edit", args).args).toBe(args);
  expect(mendCall(site, "write", { file_path: path, content: json }).args.path).toBe(path);
});

test("a tool that has a name keeps it", () => {
  const own = { ...TOOLS.get("glob")!, name: "shell" };
  expect(mendCall({ ...site, tools: new Map([...TOOLS, ["shell", own]]) }, "shell", {}).tool).toBe(own);
  for (const name of ["apply_patch", "constructor", ""]) expect(mendCall(site, name, {}).tool).toBeUndefined();
});

test("an outside schema's references, unions and tuples are followed", () => {
  const schema = {
    type: "object",
    $defs: {
      node: { type: "object", properties: { n: { type: "integer" }, next: { $ref: "#/$defs/node" } } },
      loop: { $ref: "#/$defs/loop" },
    },
    properties: {
      tree: { anyOf: [{ $ref: "#/$defs/node" }, { type: "null" }] },
      either: { type: ["string", "number"] },
      pair: { type: "array", prefixItems: [{ type: "string" }, { type: "boolean" }] },
      id: { type: "integer" },
      loop: { $ref: "#/$defs/loop" },
    },
  };
  const kept = { either: "7", id: "12345678901234567890", loop: "1", extra: "2" };
  expect(fitArguments({ ...kept, tree: '{"n":"1","next":{"n":"2"}}', pair: ["true", "true"] }, schema)).toEqual({
    ...kept,
    tree: { n: 1, next: { n: 2 } },
    pair: ["true", true],
  });
});

test("any call is mended without a throw, and a valid one is final", () => {
  const keys =
    "path file_path command cmd edits oldText new_string offset view_range pattern -i env timeout input __proto__";
  const value = fc.oneof(fc.string(), fc.jsonValue({ maxDepth: 2 }), fc.json({ maxDepth: 2 }));
  const calls = fc.dictionary(fc.constantFrom(...keys.split(" ")), value, { maxKeys: 3 });
  const property = fc.property(fc.constantFrom(...TOOLS.keys()), calls, (name, args) => {
    const before = JSON.stringify(args);
    const mended = mendCall(site, name, args);
    expect([mended.tool?.name, JSON.stringify(args)]).toEqual([name, before]);
    if (!mended.tool?.parameters.safeParse(mended.args).success) return;
    expect(mendCall(site, name, mended.args).args).toBe(mended.args);
  });
  void fc.assert(property, { seed: 7, numRuns: 3000 });
});
