// A gateway and a rootless Docker engine, both run by the same ordinary user.
import { execFileSync } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { startStandIn } from "../support/stand-ins.ts";
import { NOBODY, ordinaryUser, ROOT, start } from "../support/start-process.ts";

const engine = await startEngine("rootless");
afterAll(() => engine?.stop());

test.skipIf(!engine)(
  "a sandbox writes the workspace as its owner, with no capabilities, and reaches its allowed hosts",
  async () => {
    using site = await startStandIn((_, response) => response.end("served"));
    // Docker's client loads gRPC, which is not in the bundle.
    const grpc = execFileSync("npm", ["query", "#@grpc/grpc-js, #@grpc/grpc-js *"], { cwd: ROOT, encoding: "utf8" });
    const { home, options } = ordinaryUser(
      (JSON.parse(grpc) as { location: string }[]).map(({ location }) => location),
    );
    const [config, key] = [join(dirname(home), "muster.json5"), "k".repeat(32)];
    const sandbox = { mode: "all", docker: { image: TEST_IMAGE } };
    const list = [{ id: "main", sandbox: { workspaceAccess: "rw" } }, { id: "scratch" }];
    writeFileSync(
      config,
      JSON.stringify({ agents: { defaults: { sandbox }, list }, tools: { exec: { allowedHosts: [site.host] } } }),
    );
    const gateway = start(
      { MUSTER_HOME: home, MUSTER_CONFIG: config, MUSTER_ADMIN_KEY: key, DOCKER_HOST: engine!.host },
      options,
    );
    const { origin } = new URL(await gateway.ready());
    async function use(agentId: string, tool: string, parameters: object): Promise<string> {
      const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
      const body = JSON.stringify({ agentId, tool, parameters });
      return (await fetch(`${origin}/v1/tools/invoke`, { method: "POST", headers, body })).text();
    }

    for (const { id } of list) {
      await use(id, "write", { path: "made/note", content: "by a tool" });
      await use(id, "bash", { command: "echo ' and a command' >>made/note && touch made/new" });
      expect(await use(id, "read", { path: "made/note" })).toContain("by a tool and a command");
    }
    expect(statSync(join(home, "workspaces/main/made/new"))).toMatchObject(NOBODY);
    expect(await use("main", "bash", { command: "grep CapBnd /proc/self/status" })).toContain("0000000000000000");
    expect(await use("main", "bash", { command: `wget -qO- ${site.url}` })).toContain("served");
    gateway.ctrlC();
    expect((await gateway.ended).output).toContain("memory, CPU and processes are not limited");
  },
);
