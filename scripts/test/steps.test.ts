import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

function step(script: string) {
  const program = `import { runStep } from "./scripts/set-up.mjs";
    await runStep("Building", ["sh", "-c", process.argv[1]], "ignore");`;
  return spawnSync(process.execPath, ["--input-type=module", "-e", program, script], { encoding: "utf8" });
}

test("a step of the set-up prints one line, and its log only if it fails", () => {
  const noisy = "echo compiled; echo warned >&2";
  expect(step(noisy)).toMatchObject({
    status: 0,
    stdout: "",
    stderr: expect.stringMatching(/^==> Building \.+ done in [\d.]+ s\n$/),
  });
  expect(step(`${noisy}; exit 3`)).toMatchObject({
    status: 3,
    stderr: expect.stringContaining("failed\ncompiled\nwarned\n"),
  });
});
