import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ensureChromium } from "./chromium.mjs";
import { ensureBubblewrap, ensureTestPrograms } from "./debian.mjs";
import { ensureDocker } from "./docker.mjs";
import { exec, root } from "./exec.mjs";
import { unlinkTemporaryClone } from "./git-install.mjs";
import { ensureModelServers } from "./model-servers.mjs";
import { setUp } from "./set-up.mjs";

export const tasks = {
  build: () => setUp(),
  start: (args) => become("bin/muster.mjs", ["gateway", "run", ...args]),
  demo: (args) => become("demo/main.ts", args),
  bench: (args) => become("bench/main.ts", args),
  crash: (args) => become("crash/main.ts", args),

  /** npm runs this before it packs the package, and when it installs it from git. */
  async prepare() {
    unlinkTemporaryClone();
    await setUp();
  },

  /** Arguments go to Vitest, and leave the browser tests out. */
  async test(args) {
    await setUp();
    await ensureTestPrograms();
    ensureBubblewrap();
    await ensureChromium();
    await ensureDocker();
    ensureModelServers();
    const env = { NODE_ENV: "test" };
    await exec("vitest", ["run", ...args], { env });
    if (args.length === 0) await exec("playwright", ["test"], { env });
  },

  /** For use while working. Its tests start no gateway, browser, container or model server. Arguments go to Vitest. */
  async check(args) {
    await tasks.typecheck();
    await tasks.lint();
    await exec("vitest", ["run", "--project=unit", "--project=core", ...args], { env: { NODE_ENV: "test" } });
  },

  /** Writes the generated pages and the config's JSON Schema, which are the snapshots of these tests. */
  async docs() {
    await setUp(["database"]);
    const tests = ["scripts/test/reference.test.ts", "packages/core/test/config-schema.test.ts"];
    await exec("vitest", ["run", "--project=unit", ...tests, "--update"], { env: { NODE_ENV: "test" } });
  },

  async lint() {
    await setUp(["database"]);
    await exec("oxlint", []);
    await exec("oxfmt", ["--check"]);
  },

  async typecheck() {
    await setUp(["database"]);
    await exec("tsc", ["-p", "."]);
    await exec("tsc", ["-p", "apps/dashboard"]);
  },
};

/** Runs a program in this very process, so that signals reach it and no parent stays in memory. */
async function become(program, args) {
  await setUp();
  ensureBubblewrap();
  process.argv = [process.execPath, join(root, program), ...args];
  await import(pathToFileURL(process.argv[1]).href);
}
