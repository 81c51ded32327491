import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, linkSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { fixture, type Driver } from "./fixture.ts";

const forbidden = { type: "forbidden", extras: { rule: "workspace" } };

export function fileSuite(driver: Driver) {
  test("creates the workspace and missing folders, and follows paths that stay inside", async () => {
    const { write, read, at } = fixture(driver);
    await write("a/b/c.txt", "one");
    symlinkSync("a/b", at("link"));
    symlinkSync("a/new.txt", at("dangling"));
    for (const path of [at("a/b/c.txt"), "link/c.txt", "link/../b/c.txt"]) expect(await read(path)).toBe("one");
    await write("dangling", "two");
    await write("..dots", "three");
    expect([await read("a/new.txt"), await read("..dots")]).toEqual(["two", "three"]);
  });

  test.each([
    "../ws-outside/secret.txt",
    "../ws-outside/secret.txt/below",
    "../ws-outside/missing",
    "to-file",
    "to-folder/secret.txt",
    "to-folder/new/file",
    "to-folder/../ws-outside/secret.txt",
    "dangling",
    "dangling/below",
    "missing/../to-file",
    "missing/../to-folder/secret.txt",
  ])("refuses %s", async (path) => {
    const { read, write, append, glob, grep, at } = fixture(driver, { a: "" });
    symlinkSync("../ws-outside/secret.txt", at("to-file"));
    symlinkSync(at("../ws-outside"), at("to-folder"));
    symlinkSync("../ws-outside/new", at("dangling"));
    await expect(read(path)).rejects.toMatchObject(forbidden);
    await expect(write(path, "x")).rejects.toMatchObject(forbidden);
    await expect(append(path, "x")).rejects.toMatchObject(forbidden);
    await expect(glob("*", path)).rejects.toMatchObject(forbidden);
    await expect(grep("s", path)).rejects.toMatchObject(forbidden);
    expect(readdirSync(at("../ws-outside"))).toEqual(["secret.txt"]);
  });

  test("every operation takes every spelling of a path", async () => {
    const { read, write, append, glob, grep, run, at } = fixture(driver, { "my src/a#1.txt": "" });
    const mount = existsSync("/workspace") ? [] : ["/workspace/my src", "file:///workspace/my%20src"];
    for (const folder of ["@my src", "./my src/", `@${at("my src")}`, `file://${encodeURI(at("my src"))}`, ...mount]) {
      const file = `${folder}/a#1.txt`;
      await write(file, folder);
      await append(`${file}/`, "!");
      expect([await read(file), await read(`${file}/`)]).toEqual([`${folder}!`, `${folder}!`]);
      expect([await glob("*", folder), await glob(`${folder}/*.txt`)]).toEqual([
        ["my src/a#1.txt"],
        ["my src/a#1.txt"],
      ]);
      expect(await grep("!", file)).toMatchObject([{ path: "my src/a#1.txt" }]);
      expect((await run("ls", { workdir: folder })).stdout).toBe("a#1.txt\n");
    }
    for (const path of [
      "~/x",
      "@~/x",
      "@../ws-outside/secret.txt",
      "/workspace/../x",
      `file://${at("../ws-outside")}`,
    ]) {
      await expect(read(path)).rejects.toMatchObject(forbidden);
    }
    await expect(read("file://server/a")).rejects.toThrow("not the URL of a local file");
  });

  test("a name that only looks like a spelling is kept, and what a search gives can be read", async () => {
    const names = ["@types/a", "file:/b", "types/a", "~/c", "~d"];
    const { read, write, glob, grep } = fixture(driver, Object.fromEntries(names.map((name) => [name, name])));
    for (const found of [await glob("*"), (await grep(".")).map(({ path }) => path)]) {
      expect(await Promise.all(found.map(read))).toEqual(names);
    }
    await write("@scope/new", "");
    await write("src/old", "");
    await expect(write("@src/new", "")).rejects.toThrow("could mean src/new or ./@src/new");
    await expect(write("src/new/", "")).rejects.toThrow("names a folder");
    expect(await glob("new")).toEqual(["@scope/new"]);
  });

  test("names the path that a missing one looks like, and nothing hidden", async () => {
    const meant = [
      ["Shot at 9.41.07 AM.png", "Shot at 9.41.07\u202fAM.png", "Shot at 9.41.07\\u202fAM.png"],
      ["caf\u00e9/l'an - 2", "cafe\u0301/l’an – 2", "cafe\\u0301/l\\u2019an \\u2013 2"],
      ...[
        "SRC/my File.ts",
        " src/My file.ts\n",
        "src\\My file.ts",
        "src/My\\ file.ts",
        "src/My%20file.ts",
        "'src/My file.ts'",
        "src/My file.ts:12",
      ].map((asked) => [asked, "src/My file.ts", "src/My file.ts"]),
    ] as [string, string, string][];
    const files = { ...Object.fromEntries(meant.map(([, name]) => [name, ""])), key: "" };
    const { read, append, glob, grep, at } = fixture(driver, files, ["key"]);
    for (const [asked, , shown] of meant) {
      for (const attempt of [read, append, (path: string) => grep("x", path)])
        await expect(attempt(asked, "x")).rejects.toThrow(`no such file or directory. Did you mean "${shown}"?`);
    }
    await expect(glob("Src/*.ts")).rejects.toThrow('Did you mean "src"?');
    await expect(fixture(driver, { "src/a": "" }).run("ls", { workdir: "Src" })).rejects.toThrow('Did you mean "src"?');
    symlinkSync("../ws-outside", at("out"));
    for (const path of ["KEY", "OUT/secret.txt", "src/other.ts"])
      await expect(read(path)).rejects.toThrow(/directory$/);
  });

  test("grep keeps to a glob, and gives the lines around a match", async () => {
    const { sandbox } = fixture(driver, { "src/a.ts": "1\nhit\n3\n4\n5\nhit", "src/a.md": "hit", "b.ts": "hit" });
    const request = { pattern: "hit", path: ".", glob: "src/*.ts", context: 1, signal: new AbortController().signal };
    const lines = (await Array.fromAsync(sandbox.grep(request))).map(({ line, context }) => (context ? -line : line));
    expect(lines).toEqual([-1, 2, -3, -5, 6]);
  });

  test("searches do not leave the workspace", async () => {
    const { glob, grep, at } = fixture(driver, { "a.txt": "plain" });
    symlinkSync("../ws-outside", at("folder"));
    symlinkSync("../ws-outside/secret.txt", at("file.txt"));
    expect(await glob("**/*.txt")).toEqual(["a.txt"]);
    expect(await grep("secret")).toEqual([]);
    for (const pattern of ["../*", "folder/*", "*/../../*", at("../ws-outside/*")]) {
      await expect(glob(pattern)).rejects.toMatchObject(forbidden);
    }
  });

  test("protected paths are out of reach inside the workspace", async () => {
    const files = { "h [1]/key": "token", "h [1]/db/rows": "token", "h [1]/key.md": "token" };
    const { read, write, glob, grep, at } = fixture(driver, files, ["h [1]/key", "h [1]/db", "h [1]/later"]);
    symlinkSync("h [1]/key", at("alias"));
    for (const path of ["h [1]/key", "h [1]/db/rows", "h [1]/later", "alias"]) {
      await expect(read(path)).rejects.toMatchObject(forbidden);
      await expect(write(path, "x")).rejects.toMatchObject(forbidden);
      await expect(grep("t", path)).rejects.toMatchObject(forbidden);
    }
    expect(await glob("{key*,rows,db}")).toEqual(["h [1]/key.md"]);
    expect((await grep("token", "h [1]")).map(({ path }) => path)).toEqual(["h [1]/key.md"]);
  });

  test("names the cause when a path is no file, and does not wait on a FIFO", async () => {
    const { read, write, append, grep, at } = fixture(driver, { "folder/a": "x" });
    execFileSync("mkfifo", [at("fifo")]);
    symlinkSync("loop", at("loop"));
    const causes = { fifo: "not a regular file", folder: "is a folder", loop: "loop", "a\0": "NUL" };
    for (const [path, cause] of Object.entries({ ...causes, "folder/a/b": "not a directory" })) {
      const error = { type: "tool_error", message: expect.stringContaining(cause) };
      for (const attempt of [read, write, append]) await expect(attempt(path, "x")).rejects.toMatchObject(error);
    }
    await expect(read("none")).rejects.toThrow("none: no such file or directory");
    await expect(grep("x", "fifo")).rejects.toThrow("not a regular file");
    expect(await grep("x")).toHaveLength(1);
  });

  test("a write swaps the file in whole, keeping its mode, owner and symbolic links", async () => {
    const { write, read, at, workspace } = fixture(driver, { script: "old" });
    if (process.getuid?.() === 0) chownSync(at("script"), 1234, 1234);
    chmodSync(at("script"), 0o754);
    symlinkSync("script", at("link"));
    const { mode, uid, gid, ino } = statSync(at("script"));
    await write("link", "new");
    expect(statSync(at("script"))).toMatchObject({ mode, uid, gid });
    expect(statSync(at("script")).ino).not.toBe(ino);
    expect(lstatSync(at("link")).isSymbolicLink()).toBe(true);
    expect(await read("script")).toBe("new");
    expect(readdirSync(workspace)).toEqual(["link", "script"]);
  });

  test.each([linkSync, symlinkSync])("concurrent updates through two names lose nothing (%#)", async (link) => {
    const { write, append, read, at } = fixture(driver, { a: "longer than what follows" });
    link(at("a"), at("b"));
    await write("b", "");
    const letters = "abcdefghijklmnop".split("");
    await Promise.all(letters.map((letter, index) => append(index % 2 ? "a" : "b", letter)));
    expect((await read("a")).split("").toSorted()).toEqual(letters);
  });

  test("glob takes the usual patterns, as data", async () => {
    const names = ["!x", "#x", "--help", ".git/HEAD", "a.ts", "out/c.ts", "src/b.ts", "src/deep/d.js"];
    const { glob, at } = fixture(driver, { ...Object.fromEntries(names.map((n) => [n, ""])), ".gitignore": "out\n" });
    expect(await glob("*.ts")).toEqual(["a.ts", "src/b.ts"]);
    expect(await glob("./*.ts")).toEqual(["a.ts"]);
    expect(await glob("src/*")).toEqual(["src/b.ts"]);
    expect(await glob("**/*.{ts,js}", "src")).toEqual(["src/b.ts", "src/deep/d.js"]);
    expect(await glob(at("out/*.ts"))).toEqual(["out/c.ts"]);
    expect(await glob("**/*")).toEqual(["!x", "#x", "--help", ".gitignore", "a.ts", "src/b.ts", "src/deep/d.js"]);
    expect(await glob("none/*")).toEqual([]);
    for (const name of ["!x", "#x", "--help"]) expect(await glob(name)).toEqual([name]);
    await expect(glob("[a")).rejects.toThrow("unclosed character class");
  });

  test("grep gives paths and lines, whatever the names and line endings", async () => {
    const late = `--files\n${"filler\n".repeat(30_000)}\0`;
    const files = { "-": "\uFEFF--files\r\n", bin: "\0--files\n", late, "x:1:\ny": "no\n--files" };
    const { grep } = fixture(driver, files);
    const dash = { path: "-", line: 1, text: "--files" };
    const matches = (await grep("--files$")).filter(({ path }) => path !== "late");
    expect(matches).toEqual([dash, { path: "x:1:\ny", line: 2, text: "--files" }]);
    expect(await grep("^--files", "-")).toEqual([dash]);
    await expect(grep("(")).rejects.toThrow("unclosed group");
  });
}
