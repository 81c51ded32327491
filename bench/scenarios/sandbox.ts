import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { loadavg } from "node:os";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { type InvokeOutput, textOf } from "@muster/protocol";
import { obedient, order } from "../../e2e/support/access.ts";
import { startEngine, TEST_IMAGE } from "../../e2e/support/docker.ts";
import { configFor, startGateway, startModel, turn } from "../../e2e/support/index.ts";
import { post } from "../calls.ts";
import { percentile, type Scenario, timed } from "../measure.ts";

const WARM_UP = 20;
const ROUNDS = 60;

type Report = Parameters<Scenario>[0]["report"];

/** Whole turns of two agents that differ only in where their one command runs, so the difference is all that it costs. */
async function confinement(report: Report): Promise<void> {
  await using model = await startModel(obedient);
  const list = [
    { id: "host", tools: { exec: { ask: "off" } } },
    { id: "confined", tools: { exec: { ask: "elevated" } } },
  ];
  await using gateway = await startGateway({ privatePostgres: true, config: configFor(model, { agents: { list } }) });
  const { items } = await gateway.client.api.doctor.host.query({ agentId: "confined" });
  const obstacle = items.find(({ check, fix }) => check === "sandbox" && fix);
  if (obstacle) return report("Confinement is not measured", obstacle.message);
  const times = list.map((): number[] => []);
  for (let round = -WARM_UP; round < ROUNDS; round++) {
    for (const [index, { id }] of list.entries()) {
      const time = await timed(async (n) => {
        const { result } = await turn(gateway.client, `agent:${id}:main`, order("bash", { command: `echo ${n}` }));
        assert.equal(result?.trim(), String(n));
      });
      if (round >= 0) times[index]!.push(time);
    }
  }
  const [host = NaN, confined = NaN] = times.map((each) => percentile(each, 0.5));
  report("A turn with a command on the host", `p50 ${host.toFixed(1)} ms`);
  report("A turn with a warm confined command", `p50 ${confined.toFixed(1)} ms`);
  report("What confinement adds", `${(confined - host).toFixed(1)} ms, at a load of ${loadavg()[0]?.toFixed(1)}`);
}

export const run: Scenario = async ({ report }) => {
  await confinement(report);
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
