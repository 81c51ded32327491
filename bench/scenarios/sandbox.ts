import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { type InvokeOutput, textOf } from "@muster/protocol";
import { startEngine, TEST_IMAGE } from "../../e2e/support/docker.ts";
import { startGateway } from "../../e2e/support/index.ts";
import { post } from "../calls.ts";
import { percentile, type Scenario, timed } from "../measure.ts";

const WARM_UP = 20;
const ROUNDS = 60;

export const run: Scenario = async ({ report }) => {
  await using engine = await startEngine();
  if (!engine) return report("Not measured", "there is no Docker engine");
  const env = { DOCKER_HOST: engine.host };
  const config = { agents: { defaults: { sandbox: { mode: "all", docker: { image: TEST_IMAGE } } } } };
  await using gateway = await startGateway({ privatePostgres: true, config, env });

  async function sandboxed(command: string): Promise<string> {
    const { result } = await post<InvokeOutput>(gateway, "/v1/tools/invoke", { tool: "bash", parameters: { command } });
    return textOf(result.content);
  }

  let id = "";
  const cold = await timed(async () => void (id = (await sandboxed("hostname")).trim()));
  report("The first command, with its container", `${cold.toFixed(0)} ms`);

  const container = engine.docker.getContainer(id);
  const ways = Object.entries({
    "A warm command, through HTTP and the ledger": sandboxed,
    "docker exec": async (command: string): Promise<string> =>
      (await promisify(execFile)("docker", ["exec", id, "sh", "-c", command], { env: { ...process.env, ...env } }))
        .stdout,
    "An exec through the engine's API": async (command: string): Promise<string> => {
      const exec = await container.exec({ Cmd: ["sh", "-c", command], AttachStdout: true });
      // Past the header of its one frame.
      return (await text(await exec.start({}))).slice(8);
    },
  }).map(([name, way]) => ({ name, way, times: [] as number[] }));

  // In turns, so that the machine's load falls on each alike.
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const { way, times } of ways) {
      const time = await timed(async (n) => assert.equal(await way(`echo $((${n} + 1))`), `${n + 1}\n`));
      if (round >= 0) times.push(time);
    }
  }
  const medians = ways.map(({ times }) => percentile(times, 0.5));
  ways.forEach(({ name }, index) => report(name, `p50 ${medians[index]!.toFixed(1)} ms`));
  report("A warm command as a share of docker exec", (medians[0]! / medians[1]!).toFixed(2));
};
