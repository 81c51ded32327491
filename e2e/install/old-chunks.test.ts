import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pruneChunks } from "../../scripts/prune-chunks.mjs";
import { configFor, startGateway, startModel, turn } from "../support/index.ts";
import { privateFolder, ROOT } from "../support/start-process.ts";

test("an earlier build's chunks stay while any gateway runs, and go once the last has ended", async () => {
  const folder = privateFolder();
  for (const name of ["bin", "dist"]) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  for (const name of ["package.json", "node_modules", "prisma", "apps"])
    symlinkSync(join(ROOT, name), join(folder, name));
  const dist = join(folder, "dist");
  const files = () => readdirSync(dist).toSorted();
  const list = join(dist, ".npmignore");
  const built = readFileSync(list, "utf8").match(/(?<=^!).+/gm)!;
  writeFileSync(join(dist, "chunk-OLDBUILD.js"), "");
  await pruneChunks(dist);
  expect(files()).toEqual([".npmignore", ...built].toSorted());

  await using model = await startModel(() => "hello");
  const options = { config: configFor(model), program: join(folder, "bin/muster.mjs") };
  await using first = await startGateway(options);
  await using second = await startGateway(options);
  // A later build, which has none of their chunks.
  writeFileSync(list, "*\n!main.js");
  await first.kill("SIGTERM");
  await pruneChunks(dist);
  expect(files()).toEqual([".npmignore", ...built].toSorted());
  expect(await turn(second.client, "agent:main:main", "hi")).toMatchObject({ result: "hello" });

  await second.kill();
  await pruneChunks(dist);
  expect(files()).toEqual([".npmignore", "main.js"]);
});
