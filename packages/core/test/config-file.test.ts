import { mkdtemp, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, vi } from "vitest";
import { openConfigFile } from "../src/config/config-file.ts";
import { toolNames } from "../src/tools/names.ts";

const withHops = (hops: number) => `{limits: {hops: ${hops}}, agent: {workspace: "desk"}}`;
const quiet = { env: {}, home: "/m", toolNames, onChange() {}, onError() {} };
const soon = { timeout: 15_000, interval: 20 };

const fileTest = test.extend<{ folder: string }>({
  // oxlint-disable-next-line no-empty-pattern
  folder: async ({}, use) => {
    const folder = await mkdtemp(join(tmpdir(), "muster-config-"));
    await use(folder);
    await rm(folder, { recursive: true });
  },
});

fileTest("a bad file at the start is refused, with its path", async ({ expect, folder }) => {
  const path = join(folder, "c.json5");
  await expect(openConfigFile({ ...quiet, path })).rejects.toThrow(`${path}: ENOENT`);
  await writeFile(path, Buffer.from("\ufeff{}", "utf16le"));
  await expect(openConfigFile({ ...quiet, path })).rejects.toThrow("utf-8");
});

fileTest.concurrent("follows writes, renames and swapped links", async ({ expect, folder, onTestFinished }) => {
  const [path, spare, target] = [join(folder, "c.json5"), join(folder, "spare"), join(folder, "target")];
  await writeFile(path, withHops(1));
  const changes: number[][] = [];
  const source = await openConfigFile({
    ...quiet,
    path,
    onChange: (config, previous) => changes.push([previous.limits.hops, config.limits.hops]),
  });
  onTestFinished(source.close);
  const reaches = (hops: number) => vi.waitFor(() => expect(source.current.limits.hops).toBe(hops), soon);
  expect(source.current.agents.get("main")!.workspace).toBe(join(folder, "desk"));

  await writeFile(spare, withHops(2));
  await rename(spare, path);
  await reaches(2);
  await writeFile(target, withHops(3));
  await symlink(target, spare);
  await rename(spare, path);
  await reaches(3);
  await writeFile(target, withHops(4));
  await reaches(4);
  expect(changes).toEqual([
    [1, 2],
    [2, 3],
    [3, 4],
  ]);
});

fileTest.concurrent("keeps the last good config through bad saves", async ({ expect, folder, onTestFinished }) => {
  const path = join(folder, "c.json5");
  await writeFile(path, withHops(1));
  const [onChange, onError] = [vi.fn(), vi.fn()];
  const source = await openConfigFile({ ...quiet, path, onChange, onError });
  onTestFinished(source.close);
  const good = source.current;

  for (const [save, cause] of [
    [() => writeFile(path, withHops(2).slice(0, 15)), "ends before"],
    [() => writeFile(path, ""), "is empty"],
    [() => writeFile(path, withHops(-1)), "limits.hops"],
    [() => rm(path), "ENOENT"],
  ] as const) {
    await save();
    await vi.waitFor(() => expect(source.error).toContain(cause), soon);
    expect(onError).toHaveBeenLastCalledWith(source.error);
    expect(source.current).toBe(good);
  }
  await writeFile(path, withHops(1));
  await vi.waitFor(() => expect(source.error).toBeNull(), soon);
  expect(onChange).not.toHaveBeenCalled();
});
