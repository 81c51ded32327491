import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textOf } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";
import { applyPatch, createPatch, FILE_HEADERS_ONLY } from "diff";
import { describe, expect, onTestFinished, test } from "vitest";
import type { AgentConfig } from "../src/kernel/config.ts";
import { DEFAULT_LIMITS, type Limits } from "../src/kernel/limits.ts";
import { bashTool } from "../src/tools/builtin/bash.ts";
import { editTool } from "../src/tools/builtin/edit.ts";
import { globTool } from "../src/tools/builtin/glob.ts";
import { grepTool } from "../src/tools/builtin/grep.ts";
import { readTool } from "../src/tools/builtin/read.ts";
import { writeTool } from "../src/tools/builtin/write.ts";
import type { WorkspaceTool } from "../src/tools/in-workspace.ts";
import type { PlacedCall, WorkspaceCall } from "../src/tools/tool.ts";

function setUp(files: Record<string, string | Buffer> = {}, limits: Partial<Limits> = {}) {
  const workspace = mkdtempSync(join(tmpdir(), "muster-tools-"));
  onTestFinished(() => rmSync(workspace, { recursive: true }));
  for (const [name, data] of Object.entries(files)) writeFileSync(join(workspace, name), data);
  const agent = { workspace, exec: { ask: "off", env: { A: "agent", B: "agent" } } } as unknown as AgentConfig;
  const call = {
    agent,
    limits: { ...DEFAULT_LIMITS, ...limits },
    sandbox: hostSandbox({ workspace }),
    signal: new AbortController().signal,
  };
  async function use<P>(tool: WorkspaceTool<P>, params: P, onOutput: WorkspaceCall["onOutput"] = () => {}) {
    const outcome = await tool.executeHere(tool.parameters.parse(params), { ...call, onOutput } as PlacedCall);
    return { ...outcome, text: textOf(outcome.content), details: outcome.details as Record<string, any> };
  }
  return { use, agent, bytes: (name: string) => readFileSync(join(workspace, name), "latin1") };
}

describe("bash", () => {
  test("gives stdout, then stderr, then the failure", async () => {
    const result = await setUp().use(bashTool, { command: "printf $B >&2; printf $A; exit 2", env: { B: "call" } });
    expect(result).toMatchObject({ text: "agent\ncall\n[Exit code 2]", isError: true });
    const durationMs = expect.any(Number);
    const rest = { exitCode: 2, durationMs, truncated: false, timedOut: false };
    expect(result.details).toEqual({ stdout: "agent", stderr: "call", ...rest });
  });

  test("shows an approver the call's own env and an absolute workdir", () => {
    const { agent } = setUp();
    const workdir = join(agent.workspace, "a");
    expect(bashTool.command?.({ command: "ls", workdir: "a" }, agent)).toEqual({ command: "ls", env: {}, workdir });
  });

  test("refuses what the system cannot pass on", () => {
    for (const params of [{ command: "a\0" }, { env: { "A=B": "" } }, { env: { A: "\0" } }, { timeoutSeconds: 0 }]) {
      expect(bashTool.parameters.safeParse({ command: "true", ...params }).success).toBe(false);
    }
  });

  test("streams output while it runs, whole characters at a time", async () => {
    const { use, agent } = setUp();
    const live: string[] = [];
    const command = String.raw`printf 'a\xe2\x82'; until [ -e go ]; do sleep 0.01; done; printf '\xac'`;
    const result = await use(bashTool, { command }, (_, text) => {
      live.push(text);
      writeFileSync(join(agent.workspace, "go"), "");
    });
    expect(live).toEqual(["a", "€"]);
    expect(result).toMatchObject({ text: "a€", isError: false });
  });

  test("times out at the limit unless the call asks for longer", async () => {
    const { use } = setUp({}, { commandSeconds: 0.05 });
    expect(await use(bashTool, { command: "sleep 30" })).toMatchObject({
      text: "[Timed out after 0.05 s and was killed]",
      isError: true,
      details: { exitCode: null, timedOut: true },
    });
    expect((await use(bashTool, { command: "sleep 0.1", timeoutSeconds: 1e12 })).details.exitCode).toBe(0);
  });

  test.each([500, 5000])("bounds %i invalid bytes on each stream by their size as text", async (count) => {
    const { use } = setUp({ bad: Buffer.alloc(count, 0xff) }, { toolOutputKeptBytes: 2000 });
    const { details } = await use(bashTool, { command: "cat bad; cat bad >&2" });
    expect(Buffer.byteLength(details.stdout + details.stderr)).toBeLessThanOrEqual(2000);
    expect(details).toMatchObject({ truncated: true, stderr: expect.stringContaining("\uFFFD") });
  });

  test("a gigabyte of NUL bytes keeps its two ends and does not fill memory", { timeout: 60_000 }, async () => {
    const before = process.resourceUsage().maxRSS;
    const command = "echo first; echo oops >&2; head -c 1000000000 /dev/zero; echo; echo last";
    let live = 0;
    const { text, details } = await setUp().use(bashTool, { command }, (_, chunk) => (live += chunk.length));
    expect(process.resourceUsage().maxRSS - before).toBeLessThan(300_000);
    expect(text).toMatch(/^first\n[^]*\[\.\.\. 9999\d{5} bytes left out[^]*last\noops\n$/);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(DEFAULT_LIMITS.toolOutputModelBytes);
    expect(details.stdout.length + details.stderr.length).toBeLessThanOrEqual(DEFAULT_LIMITS.toolOutputKeptBytes);
    expect(live).toBeLessThan(DEFAULT_LIMITS.toolOutputKeptBytes + 100);
    expect(details.truncated).toBe(true);
  });
});

describe("read and write", () => {
  test.each(["", "one", "é\r\n\n€\n"])("%j comes back as written", async (content) => {
    const { use } = setUp();
    await use(writeTool, { path: "a/b", content });
    expect((await use(readTool, { path: "a/b" })).text).toBe(content);
  });

  test("pages by line", async () => {
    const { use } = setUp({ a: "\uFEFF1\n2\n3" });
    const first = await use(readTool, { path: "a", limit: 2 });
    expect(first.text).toBe("1\n2\n\n[Stopped after line 2. Continue with offset 3.]");
    expect((await use(readTool, { path: "a", offset: 3, limit: 1 })).text).toBe("3");
    await expect(use(readTool, { path: "a", offset: 4 })).rejects.toThrow("last line is 3");
  });

  test("following the pages of a large file gives all of it", async () => {
    const content = Array.from({ length: 30_000 }, (_, line) => `€ ${line}\n`).join("");
    const { use } = setUp({ a: content });
    let joined = "";
    for (let offset = 1; offset;) {
      const { text, details } = await use(readTool, { path: "a", offset });
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(DEFAULT_LIMITS.toolOutputModelBytes);
      joined += text.replace(/\n\[Stopped.*$/, "");
      offset = details.nextOffset;
    }
    expect(joined).toBe(content);
  });

  test("cuts a line that fills a page, and goes on after it", async () => {
    const { use } = setUp({ a: `${"word ".repeat(50_000)}\nnext` }, { toolOutputModelBytes: 500 });
    expect((await use(readTool, { path: "a" })).text).toMatch(/^(word ){70}\n\n\[Line 1 is too long.*offset 2\.\]$/);
    expect((await use(readTool, { path: "a", offset: 2 })).text).toBe("next");
  });

  test("knows images by their content and refuses other binaries", async () => {
    const png = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex")], 100_000);
    const wide = Buffer.from("\uFEFFhi", "utf16le");
    const { use } = setUp({ png, huge: Buffer.concat([png], 20_000_001), "x.png": "a\0b", wide, cars: "BMW" });
    const image = { type: "image", mimeType: "image/png", data: png.toString("base64") };
    expect((await use(readTool, { path: "png" })).content).toEqual([image]);
    expect((await use(readTool, { path: "cars" })).content).toMatchObject([{ type: "text" }]);
    await expect(use(readTool, { path: "huge" })).rejects.toThrow("over the limit");
    await expect(use(readTool, { path: "x.png" })).rejects.toThrow("binary file");
    await expect(use(readTool, { path: "wide" })).rejects.toThrow("UTF-16");
  });
});

describe("edit", () => {
  test.each([
    ["\xef\xbb\xbfa\r\nb\r\n\xff", "a\nb", "x\ny\nz", "\xef\xbb\xbfx\r\ny\r\nz\r\n\xff"],
    ["a\r\n\r\nb\nc\r\n", "b", "x\ny", "a\r\n\r\nx\ny\nc\r\n"],
    ["a\r\nb\r\nc", "\nb\n", "-", "a-c"],
    ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a\r\nb", "a\r\n", "a\n", "a\nb"],
    ["\xc3\xa9 \xe9", "é", "$&", "$& \xe9"],
  ])("in %j replaces %j and no other byte", async (before, oldText, newText, after) => {
    const { use, bytes } = setUp({ a: Buffer.from(before, "latin1") });
    await use(editTool, { path: "a", edits: [{ oldText, newText }] });
    expect(bytes("a")).toBe(after);
  });

  test("matches every edit against the original, and gives a patch that applies", async () => {
    const { use, bytes } = setUp({ a: "one\ntwo\n" });
    const edits = [
      { oldText: "two", newText: "one" },
      { oldText: "one", newText: "two" },
    ];
    const { details } = await use(editTool, { path: "a", edits });
    expect([bytes("a"), applyPatch("one\ntwo\n", details.diff)]).toEqual(["two\none\n", "two\none\n"]);
  });

  test("gives the patch of the whole file, wherever in a long one the edits fall", async () => {
    // Sixteen bytes each, so that some lines end just where a block does.
    const lines = Array.from({ length: 1024 }, (_, n) => `é${String(n).padStart(13, "0")}\n`);
    const places = [
      [0],
      [1023],
      [300, 800],
      ...[252, 764].flatMap((n) => Array.from({ length: 9 }, (_, k) => [n + k])),
    ];
    for (const place of places) {
      for (const newText of ["", "x", "x\ny\n"]) {
        const before = lines.join("");
        const { use, bytes } = setUp({ a: before });
        const { details } = await use(editTool, {
          path: "a",
          edits: place.map((n) => ({ oldText: lines[n]!, newText })),
        });
        const after = Buffer.from(bytes("a"), "latin1").toString();
        const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
        expect(details.diff).toBe(createPatch("a", before, after, undefined, undefined, options));
      }
    }
  });

  test("keeps the context of a change that ends a long run of equal lines", async () => {
    const { use } = setUp({ a: `first\n${"same\n".repeat(5000)}a\nb\nc\nd\n` });
    const { details } = await use(editTool, { path: "a", edits: [{ oldText: "first\nsame\n", newText: "first\n" }] });
    expect(details.diff).toContain("@@ -4998,7 +4998,6 @@\n same\n same\n same\n-same\n a\n b\n c\n");
  });

  test.each([
    ["none", "edits[1].oldText is not in the file"],
    ["aa", "edits[1].oldText occurs more than once"],
    ["cd", "edits[0] and edits[1] overlap"],
  ])("refuses %j and writes nothing", async (second, cause) => {
    const { use, bytes } = setUp({ a: "aaa bcd" });
    const edits = ["bc", second].map((oldText) => ({ oldText, newText: "x" }));
    await expect(use(editTool, { path: "a", edits })).rejects.toThrow(cause);
    expect(bytes("a")).toBe("aaa bcd");
  });

  test("refuses a file over the limit", async () => {
    const { use } = setUp({ a: "abcdef" }, { toolOutputKeptBytes: 5 });
    await expect(use(editTool, { path: "a", edits: [{ oldText: "a", newText: "" }] })).rejects.toThrow("limit of 5");
  });
});

describe("glob and grep", () => {
  test("list results, or say that there are none", async () => {
    const { use } = setUp({ "a.md": "x\nHit\n", "b.md": `hit ${"word ".repeat(1000)}` });
    expect((await use(globTool, { pattern: "*.md" })).details).toEqual({ files: ["a.md", "b.md"], truncated: false });
    const { text } = await use(grepTool, { pattern: "(?i)hit" });
    expect(text).toMatch(/^a\.md:2:Hit\nb\.md:1:hit (word )+\[\.\.\. line cut\]$/);
    expect((await use(grepTool, { pattern: "absent" })).text).toBe("No matches");
  });

  test("stop at the model's bound and say so", async () => {
    const { text, details } = await setUp({ a: "hit\n".repeat(500_000) }).use(grepTool, { pattern: "hit" });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(DEFAULT_LIMITS.toolOutputModelBytes);
    expect(text).toContain("Stopped at limits.toolOutputModelBytes");
    expect(details.truncated).toBe(true);
  });

  test("stop when their time is up", async () => {
    const { use } = setUp({}, { commandSeconds: 0.1 });
    await use(bashTool, { command: "mkfifo .ignore", timeoutSeconds: 30 });
    expect((await use(globTool, { pattern: "*" })).text).toContain("Stopped at limits.commandSeconds");
  });
});
