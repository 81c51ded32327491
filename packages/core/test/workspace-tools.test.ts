import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textOf } from "@muster/protocol";
import { hostSandbox } from "@muster/sandbox";
import { applyPatch, createPatch, FILE_HEADERS_ONLY } from "diff";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { AgentConfig } from "../src/kernel/config.ts";
import { DEFAULT_LIMITS, type Limits } from "../src/kernel/limits.ts";
import { bashTool } from "../src/tools/builtin/bash.ts";
import { editTool } from "../src/tools/builtin/edit.ts";
import { occurrences } from "../src/tools/builtin/find-text.ts";
import { globTool } from "../src/tools/builtin/glob.ts";
import { grepTool } from "../src/tools/builtin/grep.ts";
import { readTool } from "../src/tools/builtin/read.ts";
import { plainText, PlainTextStream } from "../src/tools/builtin/terminal-text.ts";
import { writeTool } from "../src/tools/builtin/write.ts";
import type { WorkspaceCall, WorkspaceTool } from "../src/tools/in-workspace.ts";

function setUp(files: Record<string, string | Buffer> = {}, limits: Partial<Limits> = {}) {
  const workspace = mkdtempSync(join(tmpdir(), "muster-tools-"));
  onTestFinished(() => rmSync(workspace, { recursive: true }));
  for (const [name, data] of Object.entries(files)) writeFileSync(join(workspace, name), data);
  const agent = {
    workspace,
    skillEntries: {},
    exec: { ask: "off", env: { A: "agent", B: "agent" } },
  } as unknown as AgentConfig;
  const call = {
    ctx: { actor: {} },
    agent,
    limits: { ...DEFAULT_LIMITS, ...limits },
    sandbox: hostSandbox({ workspace }),
    signal: new AbortController().signal,
  };
  async function use<P>(tool: WorkspaceTool<P>, params: P, onOutput: WorkspaceCall["onOutput"] = () => {}) {
    const outcome = await tool.executeHere(tool.parameters.parse(params), { ...call, onOutput } as WorkspaceCall);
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
    const { use } = setUp({ png, huge: Buffer.concat([png], 20_000_001), "x.png": "a\0b", cars: "BMW" });
    const image = { type: "image", mimeType: "image/png", data: png.toString("base64") };
    expect((await use(readTool, { path: "png" })).content).toEqual([image]);
    expect((await use(readTool, { path: "cars" })).content).toMatchObject([{ type: "text" }]);
    await expect(use(readTool, { path: "huge" })).rejects.toThrow("over the limit");
    await expect(use(readTool, { path: "x.png" })).rejects.toThrow("binary file");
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
    // A diff is given up after a time by the clock.
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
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

describe("edit, when a match is hard to find", () => {
  test("finds what a plain search finds", () => {
    const text = (minLength: number) => fc.string({ unit: fc.constantFrom("a", "b", "a".repeat(20)), minLength });
    const property = fc.property(text(0), text(1), (file, part) => {
      const starts = Array.from(file, (_, at) => at).filter((at) => file.startsWith(part, at));
      expect([...occurrences(file, part)]).toEqual(starts);
    });
    void fc.assert(property, { seed: 7, numRuns: 1000 });
  });

  test("a text that almost matches everywhere takes linear time", async () => {
    // A search that is not linear needs over half an hour for this.
    const { use } = setUp({ a: "a".repeat(9_000_000) });
    const oldText = `${"a".repeat(1_000_000)}b${"a".repeat(1_000_000)}`;
    await expect(use(editTool, { path: "a", edits: [{ oldText, newText: "" }] })).rejects.toThrow("not in the file");
  });

  test("makes a hundred edits all over a large CRLF file", async () => {
    const lines = Array.from({ length: 100_000 }, (_, n) => `line ${n};\r\n`);
    const { use, bytes } = setUp({ a: lines.join("") });
    const edits = Array.from({ length: 100 }, (_, n) => ({ oldText: `line ${n * 997};\n`, newText: "x\ny\n" }));
    await use(editTool, { path: "a", edits });
    const expected = lines.map((line, n) => (n % 997 === 0 && n < 99_700 ? "x\r\ny\r\n" : line));
    expect(bytes("a") === expected.join("")).toBe(true);
  });

  test.each([
    ["it’s “so”", `it's "so"`, String.raw`"it\u2019s \u201cso\u201d"`],
    ["1\u00a0km – far…", "1 km - far...", String.raw`"1\u00a0km \u2013 far\u2026"`],
    ["cafe\u0301", "caf\u00e9", String.raw`"cafe\u0301"`],
    ["\tif (a) { \r\n\t\tb\u200b();", "  if (a) {\n    b();", String.raw`"\tif (a) { \n\t\tb\u200b();"`],
    ["Total", "total", '"Total"'],
  ])("names the near match %j, which then works", async (inFile, oldText, shown) => {
    const { use, bytes } = setUp({ a: `${"😀 ß\n".repeat(1000)}${inFile}\nend` });
    const attempt = (text: string) => use(editTool, { path: "a", edits: [{ oldText: text, newText: "x" }] });
    await expect(attempt(oldText)).rejects.toThrow(`line 1001 has a near match, which is ${shown}. Nothing`);
    await attempt(JSON.parse(shown));
    expect(bytes("a")).toMatch(/\nx\nend$/);
  });

  test("replaceAll takes every match, up to a limit", async () => {
    const { use, bytes } = setUp({ a: "aaaaa\r\naa", many: "a".repeat(10_001), some: "a".repeat(10_000) });
    const all = (path: string, oldText: string, newText: string) =>
      use(editTool, { path, edits: [{ oldText, newText, replaceAll: true }] });
    expect([(await all("a", "aa", "b\n")).text, bytes("a")]).toEqual(["Made 3 edits to a", "b\r\nb\r\na\r\nb\r\n"]);
    await expect(all("many", "a", "b")).rejects.toThrow("at most 10000");
    await expect(all("some", "a", "b".repeat(1e6))).rejects.toThrow("would grow by more than");
  });
});

describe("encodings", () => {
  const hex = (digits: string) => Buffer.from(digits, "hex");
  const le = (text: string) => Buffer.from(text, "utf16le");
  const marked = {
    "UTF-8": (text: string) => Buffer.from(`\uFEFF${text}`),
    "UTF-16LE": (text: string) => le(`\uFEFF${text}`),
    "UTF-16BE": (text: string) => le(`\uFEFF${text}`).swap16(),
  };

  test.each(Object.entries(marked))("%s with a mark and CRLF is read, edited and written as such", async (_, saved) => {
    const filler = "😀 \u010a\r\n".repeat(20_000);
    const { use, bytes } = setUp({ a: saved(`${filler}é\r\nb\r\n`) });
    expect((await use(readTool, { path: "a", limit: 1 })).text).toMatch(/^😀/);
    expect((await use(readTool, { path: "a", offset: 20_000 })).text).toBe("😀 \u010a\r\né\r\nb\r\n");
    await use(editTool, { path: "a", edits: [{ oldText: "é\nb", newText: "ü\n表" }] });
    expect(bytes("a") === saved(`${filler}ü\r\n表\r\n`).toString("latin1")).toBe(true);
    for (const content of ["é\nb\n", "\uFEFFé\r\nb\r\n"]) {
      expect((await use(writeTool, { path: "a", content })).text).toContain("byte order mark was kept");
      expect(bytes("a")).toBe(saved("é\r\nb\r\n").toString("latin1"));
    }
  });

  test.each([
    ["windows-1252", "636166e90a783d31", "café", "thé €", "7468e920800a783d32"],
    ["shift_jis", "955c8ea60a783d31", "表示", "日本", "93fa967b0a783d32"],
  ])(
    "%s is said not to be UTF-8, never mixed with it, and works by name",
    async (encoding, digits, oldText, newText, after) => {
      const { use, bytes } = setUp({ a: hex(digits), b: hex(digits) });
      const edit = (from: string, to: string, more = {}) =>
        use(editTool, { path: "a", edits: [{ oldText: from, newText: to }], ...more });
      const read = await use(readTool, { path: "a" });
      expect(read).toMatchObject({
        text: expect.stringMatching(/^\[This file is not UTF-8/),
        details: { notUtf8: true },
      });
      await expect(edit("x=1", newText)).rejects.toThrow("not UTF-8");
      await expect(edit(oldText, "x")).rejects.toThrow("not UTF-8");
      await expect(edit("x=1", "😀", { encoding })).rejects.toThrow(`${encoding} cannot hold "😀"`);
      await expect(use(writeTool, { path: "a", content: read.text })).rejects.toThrow("not UTF-8");
      await expect(use(writeTool, { path: "a", content: read.text, encoding: "utf-8" })).rejects.toThrow("U+FFFD");
      await edit("x=1", "x=2");
      expect((await use(readTool, { path: "a", encoding })).text).toBe(`${oldText}\nx=2`);
      await edit(oldText, newText, { encoding });
      await use(writeTool, { path: "b", content: `${newText}\nx=2`, encoding });
      expect([bytes("a"), bytes("b")]).toEqual(Array(2).fill(hex(after).toString("latin1")));
      await use(writeTool, { path: "b", content: "é", encoding: "utf8" });
      expect(bytes("b")).toBe("\xc3\xa9");
    },
  );

  test.each([
    [hex("955c"), "\\", undefined, "may begin inside a character"],
    [le("ab"), "a", undefined, "UTF-16 with no byte order mark"],
    [Buffer.from("aé"), "a", "latin1", "is UTF-8, not latin1"],
    [hex("6195"), "a", "shift_jis", "would not keep"],
    [hex("61"), "a", "base64", "is not an encoding"],
  ])("an edit that could damage %o is refused", async (data, oldText, encoding, cause) => {
    const { use, bytes } = setUp({ a: data });
    await expect(use(editTool, { path: "a", edits: [{ oldText, newText: "xy" }], encoding })).rejects.toThrow(cause);
    expect(bytes("a")).toBe(data.toString("latin1"));
  });

  test("lines that an edit keeps also keep their mixed endings", async () => {
    const { use, bytes } = setUp({ a: "a\r\nb\nc\r\nd\ne" });
    await use(editTool, { path: "a", edits: [{ oldText: "a\nb\nc\nd\ne", newText: "a\nb\nnew\nc\nd\ne" }] });
    expect(bytes("a")).toBe("a\r\nb\nnew\r\nc\r\nd\ne");
  });

  test("write says when endings change, and when a new file has a look-alike", async () => {
    const { use, bytes } = setUp({ run: "#!/bin/sh\r\n", "it’s": "" });
    expect((await use(writeTool, { path: "run", content: "#!/bin/sh\n" })).text).toContain("now has only LF");
    expect(bytes("run")).toBe("#!/bin/sh\n");
    expect((await use(writeTool, { path: "it's", content: "" })).text).toContain(String.raw`similar "it\u2019s"`);
  });
});

describe("terminal codes", () => {
  const cases = [
    ["\x1b[1;31mred\x1b(B\x1b[m \x1b[38:5:2mx\x1b[?25h", "red x"],
    ["\x1b]0;title\x07\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x1b\\", "link"],
    ["10%\r50%\r100%\r\ndone\r", "100%\r\ndone"],
    ["⠋\x1b[1G\x1b[0K⠙\x1b[1G\x1b[0Kadded\n", "added\n"],
    ["N\bNA\bA _\bx |\b/\b-", "NA x -"],
    ["a\tb\r\n[0m\x1b]open\nnext", "a\tb\r\n[0mopen\nnext"],
  ] as const;

  test.each(cases)("%j reads as %j, however it is split", (output, plain) => {
    expect(plainText(output)).toBe(plain);
    const stream = new PlainTextStream();
    expect(Array.from(output, (each) => stream.push(each)).join("") + stream.end()).toBe(plain);
  });

  test("a long progress bar leaves the model its last state, and a program the real bytes", async () => {
    const bar = Array.from({ length: 50_000 }, (_, n) => `\r\x1b[32m${n}\x1b[0m`).join("");
    const { text, details } = await setUp({ bar }).use(bashTool, { command: "echo first; cat bar; echo; echo last" });
    expect([text, details.stdout.includes(bar)]).toEqual(["first\n49999\nlast\n", true]);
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
