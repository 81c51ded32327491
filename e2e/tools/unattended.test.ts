import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import pg from "pg";
import { afterAll, expect, test } from "vitest";
import { finished, startGateway, startModel } from "../support/index.ts";
import { bash, send } from "../support/run-probes.ts";
import { gitHost, makeIdentity, startStandIn } from "../support/stand-ins.ts";

const run = promisify(execFile);
const TOKENS = {
  GIT_TOKEN: "git-4Lw81vRt5Yb7Kq92",
  NPM_TOKEN: "npm-Zp4mC0x8Jd3sVh61",
  API_TOKEN: "api-9Tn2Qe7Ua5Wg0Bk4",
};
const folder = await mkdtemp(join(tmpdir(), "muster-unattended-"));
afterAll(() => rm(folder, { recursive: true, force: true }));

async function writeAll(root: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), typeof content === "string" ? content : JSON.stringify(content));
  }
}

/** Its test starts a server on the sandbox's own loopback, and calls it. */
const PROJECT = {
  "package.json": { name: "app", scripts: { test: "node --test --test-reporter=tap" }, dependencies: { sum: "1.0.0" } },
  "app.test.mjs": `import assert from "node:assert"; import { once } from "node:events"; import http from "node:http";
import test from "node:test"; import sum from "sum";
test("adds", async () => {
  const server = http.createServer((_, response) => response.end(String(sum(2, 3)))).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  assert.equal(await (await fetch("http://127.0.0.1:" + server.address().port)).text(), "5");
  server.closeAllConnections();
});`,
};

test("an agent clones, installs, tests, pushes and calls a service with no approval, and never sees a token", async () => {
  await writeAll(join(folder, "source"), PROJECT);
  await writeAll(join(folder, "package"), {
    "package.json": { name: "sum", version: "1.0.0" },
    "index.js": "module.exports = (a, b) => a + b;",
  });
  const commit = "git -c user.name=test -c user.email=test@example.test commit -q";
  const prepare = `tar czf sum.tgz package && cd source && git init -q && git add . && ${commit} -m first && git clone -q --bare . ../app.git`;
  await run("sh", ["-c", prepare], { cwd: folder });
  const [identity, tarball] = await Promise.all([makeIdentity(folder, "service"), readFile(join(folder, "sum.tgz"))]);

  using git = await startStandIn(gitHost(folder, TOKENS.GIT_TOKEN), identity);
  using registry = await startStandIn((request, response) => {
    if (request.headers.authorization !== `Bearer ${TOKENS.NPM_TOKEN}`) return void response.writeHead(401).end();
    if (request.url === "/sum.tgz") return void response.end(tarball);
    const dist = { tarball: `${registry.url}/sum.tgz`, integrity: `sha512-${hash("sha512", tarball, "base64")}` };
    const versions = { "1.0.0": { name: "sum", version: "1.0.0", dist } };
    response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" });
    response.end(gzipSync(JSON.stringify({ name: "sum", "dist-tags": { latest: "1.0.0" }, versions })));
  }, identity);
  using api = await startStandIn(({ headers: { authorization } }, response) => {
    response.writeHead(authorization === `Bearer ${TOKENS.API_TOKEN}` ? 200 : 401).end(`you sent ${authorization}`);
  }, identity);

  const steps = [
    `git clone https://agent:$GIT_TOKEN@${git.host}/app.git && ls app`,
    `cd app && printf 'registry=${registry.url}\\n//${registry.host}/:_authToken=\${NPM_TOKEN}\\n' > .npmrc && npm install --fetch-retries=0 --no-audit --no-update-notifier`,
    "cd app && npm test --no-update-notifier",
    `cd app && git add package-lock.json && ${commit} -m lock && git push -q origin HEAD:locked && echo pushed`,
    `curl -fsS -H "Authorization: Bearer $API_TOKEN" ${api.url}/me | tee answer.txt; env > env.txt`,
    `node -e 'fetch("${api.url}", { headers: { authorization: "Bearer " + process.env.API_TOKEN } }).then(r => console.log(r.status))'`,
  ];
  const results: string[] = [];
  await using model = await startModel(({ lastToolResult }) => {
    if (lastToolResult !== undefined) results.push(lastToolResult);
    return results.length < steps.length ? bash(steps[results.length]!) : "done";
  });
  await using gateway = await startGateway({ env: { NODE_EXTRA_CA_CERTS: identity.file } });
  const { client } = gateway;
  await client.api.secrets.set.mutate({
    name: "MODEL_KEY",
    value: "key-5Hs8Xc1Mv6Rz3",
    hosts: [new URL(model.url).host],
  });
  await client.api.config.patch.mutate({
    patch: {
      models: { providers: { lab: { baseUrl: model.url, apiKey: "${secret:MODEL_KEY}", models: [{ id: "one" }] } } },
      agents: { defaults: { model: "lab/one" } },
      tools: { exec: { allowedHosts: [git.host, registry.host, api.host] } },
    },
  });
  for (const [name, { host }] of [
    ["GIT_TOKEN", git],
    ["NPM_TOKEN", registry],
    ["API_TOKEN", api],
  ] as const)
    await client.api.secrets.set.mutate({ name, value: TOKENS[name], hosts: [host], agents: ["main"] });

  const taskId = await send(client, "agent:main:main", "Get the app, test it and report.");
  expect(await finished(client, taskId, 110)).toMatchObject({ status: "succeeded", result: "done" });
  expect(results).toEqual([
    expect.stringContaining("app.test.mjs"),
    expect.stringContaining("added 1 package"),
    expect.stringContaining("# pass 1"),
    "pushed\n",
    expect.stringMatching(/^you sent Bearer \[secret:\w{8}\]$/),
    "200\n",
  ]);
  expect(results.join("")).not.toMatch(/Exit code|Network:/);
  expect(model.requests[0]?.headers.authorization).toBe("Bearer key-5Hs8Xc1Mv6Rz3");
  expect((await client.api.approvals.list.query()).items).toEqual([]);

  const { items: trail } = await client.api.audit.list.query({ taskId, limit: 200 });
  const targets = (action: string) => new Set(trail.filter((row) => row.action === action).map((row) => row.target));
  expect(targets("network.connect")).toEqual(new Set([git.host, registry.host, api.host]));
  expect(targets("secret.use")).toEqual(new Set(Object.keys(TOKENS)));
  expect((await client.api.secrets.list.query()).items.map(({ name, lastUse }) => [name, lastUse?.by])).toEqual([
    ["API_TOKEN", "main"],
    ["GIT_TOKEN", "main"],
    ["MODEL_KEY", "models.providers.lab"],
    ["NPM_TOKEN", "main"],
  ]);

  const database = new pg.Client(gateway.databaseUrl);
  await database.connect();
  const { rows } = await database
    .query("SELECT database_to_xml(true, false, '')::text AS dump")
    .finally(() => database.end());
  expect(rows[0].dump).toContain("you sent Bearer");
  const everything = [JSON.stringify(model.requests), gateway.output(), rows[0].dump].join("\n");
  const filesWith = (text: string) =>
    run("grep", ["-rlF", text, gateway.home]).then(
      ({ stdout }) => stdout,
      (error) => (error.code === 1 ? "" : Promise.reject(error)),
    );
  expect(await filesWith("muster-secret-GIT_TOKEN")).toContain(".git/config");
  for (const token of Object.values(TOKENS)) {
    expect(everything).not.toContain(token);
    expect(await filesWith(token)).toBe("");
  }
}, 150_000);
