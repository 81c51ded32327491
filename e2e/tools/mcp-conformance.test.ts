// Runs the client scenarios of MCP's own conformance suite against a gateway. The suite starts a command for each, and
// that command only tells this file where the scenario's server is.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke } from "../support/access.ts";
import { comeBack } from "../support/identity-provider.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";

/** Muster asks nobody on a server's behalf, and signs in only as a person does. */
const NOT_SUPPORTED = [
  // Its provider's metadata names another issuer than the one it is read from, which RFC 8414 has a client refuse.
  "auth/2025-03-26-oauth-metadata-backcompat",
  "auth/client-credentials-basic",
  "auth/client-credentials-jwt",
  "auth/cross-app-access-complete-flow",
  "elicitation-sep1034-client-defaults",
];

const model = await startModel(() => "ok");
const gateway = await startGateway({ config: configFor(model) });
const { mcp } = gateway.client.api;
const redirectUrl = `${gateway.url}/mcp-servers`;

/** Does what an admin and then an agent would: adds the server, signs in when asked, and calls a tool. */
async function useServer(url: string, context: { client_id?: string; client_secret?: string }) {
  const oauth = {
    clientId: context.client_id,
    clientSecret: context.client_secret,
    clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
  };
  await gateway.applyConfig(configFor(model, { mcp: { servers: { suite: { url, oauth } } } }));
  for (let signIns = 0; signIns < 3;) {
    const [{ status, tools }] = (await mcp.list.query()).items;
    if (status === "needs_sign_in") {
      signIns++;
      const begun = await mcp.beginSignIn.mutate({ name: "suite", redirectUrl });
      await mcp.finishSignIn.mutate(await comeBack(begun.url, redirectUrl));
    } else {
      if (status === "unavailable") throw new Error("unavailable");
      const answer = tools[0] && (await invoke(gateway, { tool: tools[0], parameters: { a: 1, b: 2 } }));
      if (!answer || answer.error?.rule !== "mcp.servers.suite.oauth") return;
    }
  }
}

let turn: Promise<unknown> = Promise.resolve();
const control = createServer((request, response) => {
  const query = new URL(request.url!, "http://control").searchParams;
  turn = turn
    .then(() => useServer(query.get("url")!, JSON.parse(query.get("context") || "{}")))
    .catch(() => (response.statusCode = 500))
    .finally(() => response.end());
});
await once(control.listen(0, "127.0.0.1"), "listening");
afterAll(() => (control.close(), Promise.all([gateway.stop(), model.stop()])));

test("the gateway passes every client scenario but those of what it lacks", { timeout: 200_000 }, async () => {
  const { port } = control.address() as AddressInfo;
  const tell = `curl -fsG --noproxy 127.0.0.1 127.0.0.1:${port} --data-urlencode "context=$MCP_CONFORMANCE_CONTEXT" --data-urlencode "url=$0"`;
  const suite = join(import.meta.dirname, "../../node_modules/.bin/conformance");
  const args = ["client", "--suite", "all", "--timeout", "180000", "--command", `sh -c '${tell}'`];
  const report = await new Promise<string>((resolve) =>
    execFile(process.execPath, [suite, ...args], { cwd: gateway.home }, (_error, stdout) => resolve(stdout)),
  );
  const results = Array.from(report.matchAll(/^[✓✗] (\S+): (\d+) passed, (\d+) failed(.*)$/gm));
  const failed = results.filter(([, , passes, failures, warnings]) => passes === "0" || failures !== "0" || warnings);
  expect(results.length, report).toBeGreaterThanOrEqual(26);
  expect(failed.map(([, name]) => name).toSorted(), report).toEqual(NOT_SUPPORTED);
});
