import { expect, test } from "vitest";
import { modelProblem, modelSources } from "../../src/agents/find.ts";
import { listAudit } from "../../src/audit/list.ts";
import { deleteSecret, listSecrets, setSecret } from "../../src/secrets/manage.ts";
import { fillMcpServer } from "../../src/secrets/placeholders.ts";
import { secretFor } from "../../src/secrets/store.ts";
import { startCore } from "./harness.ts";

const VALUE = 'tok"7Kq92mZp4Lw81';
const { admin } = await startCore({
  config: {
    models: {
      providers: { lab: { baseUrl: "https://lab.test/v1", apiKey: "${secret:LAB}", models: [{ id: "one" }] } },
    },
    mcp: {
      servers: {
        remote: { url: "https://mcp.test/", headers: { authorization: "Bearer ${secret:MCP}" } },
        local: { command: "true", env: { TOKEN: "${secret:MCP}" } },
      },
    },
  },
});
const { app } = admin;

test("a value is never read back, and goes to a new host only if it is given again", async () => {
  const first = await setSecret(admin, { name: "A", value: VALUE, hosts: ["a.test", "b.test"], agents: ["main"] });
  await expect(setSecret(admin, { name: "A", hosts: ["c.test"] })).rejects.toThrow("give the value again");
  await setSecret(admin, { name: "A", hosts: ["a.test"], baseRevision: first.revision });
  await expect(setSecret(admin, { name: "A", agents: [], baseRevision: first.revision })).rejects.toThrow(
    "has changed",
  );
  await expect(setSecret(admin, { name: "A", value: VALUE, baseRevision: null })).rejects.toThrow("already");

  const use = (url: string) => secretFor(app, "A", { agentId: "main", trust: "owner" }, new URL(url));
  expect(await use("https://a.test")).toBe(VALUE);
  await expect(use("https://b.test")).rejects.toThrow("is not for b.test:443");
  await expect
    .poll(async () => (await listSecrets(admin)).items[0]?.lastUse)
    .toMatchObject({ by: "main", host: "a.test:443" });
  const { items: trail } = await listAudit(admin, { target: "A", limit: 10 });
  expect(trail.map(({ action }) => action)).toEqual(["secret.use", "secret.set", "secret.set"]);
  expect(JSON.stringify([trail, await listSecrets(admin)])).not.toContain("7Kq92");

  await deleteSecret(admin, { name: "A" });
  await expect(use("https://a.test")).rejects.toThrow("has no secret A");
  expect(app.secrets.text(VALUE)).toMatch(/^\[secret:/);
});

test.each([
  [{ name: "PATH" }, "name:"],
  [{ name: "https_proxy" }, "name:"],
  [{ value: "short" }, "too short"],
  [{ value: undefined }, "needs one"],
  [{ hosts: ["*"] }, "hosts:"],
  [{ hosts: ["https://a.test"] }, "hosts:"],
  [{ agents: ["nobody"] }, "agents:"],
])("%j is refused", (fields, cause) =>
  expect(setSecret(admin, { name: "B", value: VALUE, ...fields })).rejects.toThrow(cause),
);

test("a provider gets its secret only at an address that the secret is for", async () => {
  const problem = () => modelProblem(modelSources(app), "lab/one");
  expect(await problem()).toContain("There is no secret LAB");
  await setSecret(admin, { name: "LAB", value: VALUE, hosts: ["other.test"] });
  expect(await problem()).toContain("is not for lab.test:443");
  await setSecret(admin, { name: "LAB", value: VALUE, hosts: ["lab.test"] });
  expect([await problem(), modelSources(app).providers.lab?.apiKey]).toEqual([null, VALUE]);
});

test("so does a remote MCP server, while a program gets it in its environment", async () => {
  const server = (name: string) => fillMcpServer(app, app.config.current.mcpServers[name]!);
  await setSecret(admin, { name: "MCP", value: VALUE });
  expect(server("remote").problem).toContain("is not for mcp.test:443");
  expect(server("local").env).toEqual({ TOKEN: VALUE });
  await setSecret(admin, { name: "MCP", value: VALUE, hosts: ["mcp.test"] });
  expect(server("remote").headers).toEqual({ authorization: `Bearer ${VALUE}` });
});
