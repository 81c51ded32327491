import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const CORE = ["packages/core/test/postgres/**/*.test.ts"];
/** A package's tests that start Docker, a model server or a Postgres of their own. */
const SERVERS = ["packages/sandbox/test/docker.test.ts", "packages/core/test/{portable-schema,connection}.test.ts"];
/** These take minutes. Left to the end, each would run alone. */
const LONG = [
  "e2e/fleet/long-outage.test.ts",
  "e2e/install/package.test.ts",
  "e2e/fleet/crash.test.ts",
  "e2e/api/sweep.test.ts",
  "e2e/operations/compose.test.ts",
];

class LongFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isLong = ({ moduleId }: TestSpecification) => Number(LONG.some((path) => moduleId.endsWith(path)));
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

const inProcess = { testTimeout: 30_000, hookTimeout: 60_000, expect: { poll: { timeout: 15_000 } } };

export default defineConfig({
  test: {
    // More than a small machine has cores, since many files mostly wait.
    maxWorkers: 4,
    sequence: { sequencer: LongFirst },
    reporters: process.env.CI ? ["default", "./scripts/no-skips-reporter.mjs"] : ["default"],
    projects: [
      {
        test: {
          name: "unit",
          include: ["{packages,apps}/*/test/**/*.test.{ts,tsx}", "scripts/test/*.test.ts"],
          exclude: [...CORE, ...SERVERS],
          ...inProcess,
        },
      },
      {
        test: { name: "core", include: CORE, globalSetup: "packages/core/test/postgres/global-setup.ts", ...inProcess },
      },
      { test: { name: "servers", include: SERVERS, ...inProcess } },
      {
        test: {
          name: "e2e",
          include: ["e2e/**/*.test.ts"],
          globalSetup: "e2e/support/global-setup.ts",
          testTimeout: 90_000,
          hookTimeout: 90_000,
          expect: { poll: { timeout: 30_000 } },
        },
      },
    ],
  },
});
