import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import JSON5 from "json5";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { startProgram } from "../support/cli-process.ts";
import { issue } from "../support/access.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";

const examples = join(import.meta.dirname, "../../examples");
const read = (file: string) => readFile(join(examples, file), "utf8");

const model = await startModel(({ lastUser, lastToolResult }) => {
  if (lastUser.includes("break")) return { status: 400, text: "the model refused" };
  return lastToolResult === undefined ? { calls: [{ name: "glob", args: { pattern: "*" } }] } : "Three files.";
});
const gateway = await startGateway({ config: configFor(model, JSON5.parse(await read("ci/muster.json5"))) });
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

describe("the CI pipeline", async () => {
  const workspace = gateway.workspace("deployer");
  await mkdir(workspace, { recursive: true });
  const release = `#!/bin/sh
echo "$1" >> "$1.log"
case $1 in
  v0.0.0) echo "no such build" >&2; exit 3 ;;
  v2.0.0) echo '{"live": true}' ;;
  *) echo "deployed $1" ;;
esac`;
  await writeFile(join(workspace, "release.sh"), release, { mode: 0o755 });
  const { key } = await issue(gateway, { role: "invoker", agents: ["deployer"], tools: ["deploy"] });
  const step: { run: string; env: Record<string, string> } = parse(await read("ci/workflow.yml")).jobs.deploy.steps.at(
    -1,
  );

  /** Runs the workflow's step, with its expressions filled in as a runner would. */
  function runStep(tag: string, { attempt = "1", secret = key } = {}) {
    const context: Record<string, string> = {
      "vars.MUSTER_URL": gateway.url,
      "secrets.MUSTER_KEY": secret,
      "github.ref_name": tag,
      "github.run_id": `run-of-${tag}`,
      "github.run_attempt": attempt,
    };
    const fill = (text: string) => text.replace(/\$\{\{ (\S+) \}\}/g, (_, name: string) => context[name] ?? "");
    const env = Object.fromEntries(Object.entries(step.env).map(([name, text]) => [name, fill(text)]));
    return startProgram("sh", ["-c", `cd "$0" && ${step.run}`, examples], env).ended;
  }

  test("deploys once for each attempt, however often the call is repeated", async () => {
    const deployed = { code: 0, stdout: "deployed v1.2.3\n", stderr: "" };
    const log = () => readFile(join(workspace, "v1.2.3.log"), "utf8");
    expect(await runStep("v1.2.3")).toEqual(deployed);
    expect(await runStep("v1.2.3")).toEqual(deployed);
    expect(await log()).toBe("v1.2.3\n");
    expect(await runStep("v1.2.3", { attempt: "2" })).toEqual(deployed);
    expect(await log()).toBe("v1.2.3\nv1.2.3\n");
  });

  test("passes or fails as the command did", async () => {
    expect(await runStep("v2.0.0")).toMatchObject({ code: 0, stdout: expect.stringContaining("live") });
    expect(await runStep("v0.0.0")).toMatchObject({ code: 1, stdout: expect.stringContaining("no such build") });
  });

  test("fails with the reason for a tag that is no version, or a key without the tool", async () => {
    expect(await runStep('v1"beta')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^invalid_request.*version/),
    });
    const other = await issue(gateway, { role: "invoker", tools: ["read"] });
    expect(await runStep("v3.0.0", { secret: other.key })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^forbidden.*key\.tools/),
    });
  });
});

describe("the TypeScript client", async () => {
  const { key } = await issue(gateway, { agents: ["main"] });
  const ask = (message: string, MUSTER_KEY = key) =>
    startProgram(process.execPath, [join(examples, "client/ask.ts"), message], { MUSTER_URL: gateway.url, MUSTER_KEY })
      .ended;

  test("streams the reply, and reports the task", async () => {
    const { code, stdout, stderr } = await ask("What is in the workspace?");
    const [task] = (await gateway.client.api.tasks.list.query({ agentId: "main" })).items;
    expect({ code, reply: stdout.trim() }).toEqual({ code: 0, reply: "Three files." });
    expect(stderr).toContain(`Calling glob\nTask ${task?.id} succeeded: $0.0008\n`);
  });

  test("fails with the reason when the task fails or the key may not send", async () => {
    expect(await ask("break")).toMatchObject({ code: 1, stderr: expect.stringMatching(/failed: .*the model refused/) });
    const viewer = await issue(gateway, { role: "viewer" });
    expect(await ask("Hello", viewer.key)).toMatchObject({ code: 1, stderr: expect.stringContaining("forbidden: ") });
  });
});
