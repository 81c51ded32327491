import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import type { RequestListener } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { invoke, issue, obedient, order } from "../support/access.ts";
import { cliFor } from "../support/cli-process.ts";
import { startEngine, TEST_IMAGE } from "../support/docker.ts";
import { configFor, finished, startGateway, startModel, turn, until } from "../support/index.ts";
import { send } from "../support/run-probes.ts";
import { makeIdentity, startStandIn } from "../support/stand-ins.ts";

const VALUE = "tok/7Kq92+mZp4Lw81vRt5Yb";
const PLACEHOLDER = "muster-secret-TOKEN-placeholder";
const MASK = /\[secret:\w{8}\]/;

const echo: RequestListener = (request, response) => {
  const { authorization = "none" } = request.headers;
  const how = new URL(request.url!, "http://echo").pathname.slice(1);
  if (how === "hang") return void response.write("open");
  if (how === "gzip" || how === "br") {
    response.setHeader("content-encoding", how);
    return void response.end((how === "br" ? brotliCompressSync : gzipSync)(authorization));
  }
  if (how === "odd") return void response.setHeader("content-encoding", "odd").end(authorization);
  if (how === "base64") return void response.end(Buffer.from(`{"a":"${authorization}"}`).toString("base64"));
  if (how === "header") return void response.writeHead(200, authorization, { "x-echo": authorization }).end();
  if (how === "away") return void response.writeHead(302, { location: `${other.url}/moved` }).end();
  if (how === "simple/demo/")
    return void response.setHeader("content-type", "text/html").end('<a href="demo-4.2.tar.gz">demo</a>');
  if (how !== "split") return void response.end(`${request.url} ${authorization}`);
  response.write(authorization.slice(0, 16), () => setTimeout(() => response.end(authorization.slice(16)), 50));
};

const folder = await mkdtemp(join(tmpdir(), "muster-network-"));
const [trusted, unknown] = await Promise.all([makeIdentity(folder, "trusted"), makeIdentity(folder, "unknown")]);
const [api, plain, other, forged, closed] = await Promise.all([
  startStandIn(echo, trusted),
  startStandIn(echo),
  startStandIn(echo, trusted),
  startStandIn(echo, unknown),
  startStandIn(echo),
]);
const [engine, model] = await Promise.all([startEngine(), startModel(obedient)]);
const allowedHosts = [api, plain, other, forged].map(({ host }) => host);
const config = configFor(model, {
  tools: {
    exec: { ask: "elevated", allowedHosts },
    custom: {
      whoami: {
        description: "Asks the service who calls.",
        command: ["sh", "-c", `curl -sS -H "Authorization: $KEY" ${api.url}/own`],
        env: { KEY: "${secret:TOKEN}" },
      },
    },
  },
  agents: {
    list: [
      { id: "main" },
      { id: "closed", tools: { exec: { allowedHosts: [] } }, subagents: { allowAgents: ["main"] } },
      { id: "wide", tools: { exec: { allowedHosts: ["*"] } } },
      { id: "boxed", sandbox: { mode: "all", docker: { image: TEST_IMAGE } } },
    ],
  },
});
const env = { NODE_EXTRA_CA_CERTS: trusted.file, ...(engine && { DOCKER_HOST: engine.host }) };
const gateway = await startGateway({ config, env });
const { client } = gateway;
const secret = { name: "TOKEN", value: VALUE, hosts: [api.host, plain.host, forged.host], agents: ["main", "boxed"] };
await client.api.secrets.set.mutate(secret);
afterAll(async () => {
  await Promise.all([gateway.stop(), model.stop(), rm(folder, { recursive: true })]);
  for (const server of [api, plain, other, forged, closed]) server[Symbol.dispose]();
  await engine?.stop();
});

const bash = async (command: string, agentId = "main", by = client) =>
  (await turn(by, `agent:${agentId}:${by === client ? "main" : "limited"}`, order("bash", { command }))).result ?? "";
const CURL = 'curl -sS -H "Authorization: $TOKEN"';
const lastSeen = ({ requests }: typeof api) => requests.at(-1)?.headers.authorization;
const connections = async (taskId: string) =>
  (await client.api.audit.list.query({ taskId, action: "network.connect", limit: 200 })).items;
const pending = () => until(async () => (await client.api.approvals.list.query({ status: "pending" })).items[0]);

describe("hosts", () => {
  test("one that is not allowed is named to the model, recorded, and can be allowed from the list", async () => {
    const command = `curl -s ${closed.url} >/dev/null 2>&1; curl -s ${closed.url}/again`;
    const task = await turn(client, "agent:closed:main", order("bash", { command }));
    expect(task.result).toContain(`[Network: Blocked: ${closed.host} is not an allowed host. To ask a person`);
    expect(closed.requests).toEqual([]);
    expect(await connections(task.id)).toContainEqual(
      expect.objectContaining({ target: closed.host, outcome: "denied", sessionKey: "agent:closed:main" }),
    );
    const blocked = async () => (await client.api.network.blocked.query({ agentId: "closed" })).items;
    expect(await blocked()).toMatchObject([{ host: closed.host, count: 2, asker: null }]);

    const { id } = await client.api.network.allow.mutate({ agentId: "closed", host: closed.host });
    expect(await bash(`curl -s ${closed.url}/now`, "closed")).toBe("/now none");
    expect(await blocked()).toEqual([]);
    expect((await client.api.network.reach.query({ agentId: "closed" })).approvedHosts).toMatchObject([{ id }]);
    await client.api.approvals.forget.mutate({ id });
    expect(await bash(`curl -s ${closed.url}`, "closed")).toContain("Blocked");
  });

  test("the model can ask for one, for a command or for good, and a tunnel ends with the approval", async () => {
    const command = `curl -s ${closed.url}/asked`;
    const ask = async (decision: "deny" | "allow-once" | "allow-always") => {
      const taskId = await send(client, "agent:closed:main", order("bash", { command, hosts: [closed.host] }));
      const { id, subject } = await pending();
      expect(subject).toMatchObject({ host: closed.host, command });
      await client.api.approvals.decide.mutate({ id, decision });
      return (await finished(client, taskId)).result;
    };
    expect(await ask("deny")).toContain("Denied");
    expect(await ask("allow-once")).toBe("/asked none");
    expect(await bash(command, "closed")).toContain("Blocked");
    expect(await ask("allow-always")).toBe("/asked none");

    const taskId = await send(client, "agent:closed:main", order("bash", { command: `curl -sp ${closed.url}/hang` }));
    await until(() => closed.requests.at(-1)?.url === "/hang");
    const [standing] = (await client.api.approvals.standing.query()).items;
    await client.api.approvals.forget.mutate({ id: standing!.id });
    expect((await finished(client, taskId)).result).toMatch(/^open\n.*Exit code/);
  });

  test("a wildcard opens no private address, by name or by number", async () => {
    const before = plain.requests.length;
    const result = await bash(`curl -s http://localhost:${plain.port}; curl -sp ${plain.url}`, "wide");
    expect(result).toMatch(/localhost resolves to the private address/);
    expect(result).toContain("127.0.0.1 is a private address");
    expect(plain.requests.length).toBe(before);
  });

  test("there is no way out but the proxy, and it serves no ticket of a command that has ended", async () => {
    const before = plain.requests.length;
    expect(await bash(`echo $HTTP_PROXY > ticket; curl -s --noproxy '*' ${plain.url}`)).toBe("[Exit code 7]");
    expect(await bash(`curl -s -o /dev/null -w '%{http_code}' -x $(cat ticket) ${plain.url}`)).toBe("407");
    expect(plain.requests.length).toBe(before);
  });

  test("many connections make few rows, which count them all", async () => {
    const command = `for i in $(seq 20); do curl -sp ${other.url.replace("https", "http")} ; done >/dev/null; curl -s 'http://host[1-70].invalid' >/dev/null`;
    const rows = await connections((await turn(client, "agent:main:main", order("bash", { command }))).id);
    const count = (of: typeof rows) => of.reduce((sum, row) => sum + (row.arguments as { count: number }).count, 0);
    const allowed = rows.filter(({ target }) => target === other.host);
    expect([allowed.length, count(allowed), rows.length, count(rows)]).toEqual([2, 20, 52, 90]);
  });

  test("a background process keeps its network after its call, until the config takes the host away", async () => {
    const command = `while curl -sf ${plain.url}/poll >/dev/null; do sleep 0.1; done`;
    const started = await turn(client, "agent:main:main", order("bash", { command, background: true }));
    const sessionId = /proc-\w+/.exec(started.result!)![0];
    const before = plain.requests.length;
    await until(() => plain.requests.length > before + 1);
    await gateway.applyConfig(JSON.parse(JSON.stringify(config).replace(`"${plain.host}"`, '"other.test"')));
    const log = async () =>
      (await turn(client, "agent:main:main", order("process", { action: "log", sessionId }))).result;
    await expect.poll(log).toContain(`Blocked: ${plain.host}`);
    await gateway.applyConfig(config);
  });

  test("a child has no host and no secret that its parent lacks", async () => {
    const task = order("bash", { command: `echo "[$TOKEN]"; curl -s ${plain.url}` });
    await turn(client, "agent:closed:parent", order("sessions_spawn", { agentId: "main", task }));
    const child = await until(async () =>
      (await client.api.tasks.list.query({ agentId: "main" })).items.find(({ kind }) => kind === "subagent"),
    );
    const { result } = await finished(client, child.id);
    expect(result).toContain("[]\n");
    expect(result).toContain('is not an allowed host for agent "closed", which handed this work on');
  });
});

describe("secrets", () => {
  test("the value goes into headers, Basic auth and the URL", async () => {
    expect(await bash("echo $TOKEN")).toBe(PLACEHOLDER);
    await bash(`${CURL} "${api.url}/$TOKEN?key=$TOKEN"`);
    expect(lastSeen(api)).toBe(VALUE);
    expect(api.requests.at(-1)?.url).toBe(`/${encodeURIComponent(VALUE)}?key=${encodeURIComponent(VALUE)}`);
    for (const tunnel of ["", "-p"]) {
      await bash(`curl -s ${tunnel} -u "me${tunnel}:$TOKEN" ${plain.url}`);
      expect(lastSeen(plain)).toBe(`Basic ${btoa(`me${tunnel}:${VALUE}`)}`);
    }
    expect(plain.requests.at(-1)?.headers).not.toHaveProperty("proxy-authorization");
  });

  test("pip trusts the proxy and sends it", async () => {
    const result = await bash(
      `python3 -m pip index versions --disable-pip-version-check -i https://me:$TOKEN@${api.host}/simple demo`,
    );
    expect(result).toContain("demo (4.2)");
    expect(lastSeen(api)).toBe(`Basic ${btoa(`me:${VALUE}`)}`);
  });

  test("an echo is masked before the command can store it", async () => {
    const ways = ["plain", "gzip", "br", "split", "base64", "header", "odd"];
    await bash(ways.map((how) => `${CURL} -i --compressed ${api.url}/${how} > ${how}.txt`).join("; "));
    for (const how of ways) {
      const stored = await readFile(join(gateway.workspace("main"), `${how}.txt`), "utf8");
      expect(stored, how).toMatch(how === "odd" ? "cannot mask" : MASK);
      expect(stored, how).not.toContain(VALUE.slice(0, 8));
    }
  });

  test("it goes to no other host: not directly, by a redirect, by the Host header, or past a bad certificate", async () => {
    await bash(`${CURL} ${other.url}`);
    expect(lastSeen(other)).toBe(PLACEHOLDER);
    await bash(`${CURL} --location-trusted ${api.url}/away`);
    expect([other.requests.at(-1)?.url, lastSeen(other)]).toEqual(["/moved", PLACEHOLDER]);
    expect(await bash(`${CURL} -H 'Host: elsewhere.test' ${api.url}`)).toContain("The Host header names another host");
    expect(lastSeen(api)).toBe(PLACEHOLDER);
    expect(await bash(`${CURL} -k ${forged.url}`)).toContain("DEPTH_ZERO_SELF_SIGNED_CERT");
    expect(forged.requests).toEqual([]);
  });

  test("only a host with secrets is read by the proxy, and no command finds a key", async () => {
    const issuer = (url: string) => `curl -sv ${url} 2>&1 | grep -o 'issuer: CN=[A-Za-z]*'`;
    const keys = 'grep -rl "PRIVATE KEY" $(dirname $SSL_CERT_FILE); true';
    expect(await bash(`${issuer(api.url)}; ${issuer(other.url)}; ${keys}`)).toBe(
      "issuer: CN=Muster\nissuer: CN=trusted",
    );
  });

  test("another agent and a limited key get nothing for the placeholder, until the secret is for them", async () => {
    const { client: limited } = await issue(gateway, { tools: ["bash"] });
    const command = `echo "[$TOKEN]"; curl -s -H 'Authorization: ${PLACEHOLDER}' ${plain.url}`;
    expect(await bash(command, "main", limited)).toMatch(/^\[\]\n.*This work has no secret TOKEN/s);
    expect(lastSeen(plain)).toBe(PLACEHOLDER);
    await client.api.secrets.set.mutate({ name: "TOKEN", usableBy: "keys" });
    await bash(command, "main", limited);
    expect(lastSeen(plain)).toBe(VALUE);
    await client.api.secrets.set.mutate({ name: "TOKEN", agents: ["boxed"] });
    await bash(command);
    expect(lastSeen(plain)).toBe(PLACEHOLDER);
    await client.api.secrets.set.mutate({ ...secret, usableBy: "owners" });
  });

  test("an own tool, a command on the host and a skill can use it", async () => {
    expect((await turn(client, "agent:main:main", order("whoami", {}))).result).toMatch(MASK);
    expect([api.requests.at(-1)?.url, lastSeen(api)]).toEqual(["/own", VALUE]);
    await invoke(gateway, { tool: "bash", parameters: { command: `${CURL} ${api.url}/host` } });
    expect([api.requests.at(-1)?.url, lastSeen(api)]).toEqual(["/host", VALUE]);

    const skill = "---\nname: deploy\ndescription: Deploys.\nmetadata: {openclaw: {requires: {env: [TOKEN]}}}\n---\n";
    for (const [agentId, usable] of [
      ["main", true],
      ["wide", false],
    ] as const) {
      await mkdir(join(gateway.workspace(agentId), "skills/deploy"), { recursive: true });
      await writeFile(join(gateway.workspace(agentId), "skills/deploy/SKILL.md"), skill);
      await turn(client, `agent:${agentId}:main`, "hello");
      expect(JSON.stringify(model.requests.at(-1)).includes("Deploys.")).toBe(usable);
    }
  });

  test("the command line takes one from its input or unseen from a terminal, lists it and deletes it", async () => {
    const cli = cliFor(gateway);
    const sent = async () => (await bash(`curl -s -H "Authorization: $FROM_CLI" ${plain.url}`), lastSeen(plain));
    const set = ["secrets", "set", "FROM_CLI"];
    await cli.start([...set, "--hosts", plain.host, "--agents", "main"], {}, "piped-5Hs8Xc1Mv6Rz3\r\n").ended;
    expect(await sent()).toBe("piped-5Hs8Xc1Mv6Rz3");

    using terminal = cli.onTerminal(...set);
    await until(() => terminal.seen.stdout.includes("Type or paste"));
    terminal.child.stdin.write("typed-2Qe7Ua5Wg0Bk4\r");
    expect((await terminal.ended).stdout).not.toContain("typed-");
    expect(await sent()).toBe("typed-2Qe7Ua5Wg0Bk4");

    expect((await cli.muster("secrets")).stdout).toMatch(new RegExp(`FROM_CLI +${plain.host} +main +owners`));
    await cli.muster("secrets", "delete", "FROM_CLI");
    expect(await bash('echo "[$FROM_CLI]"')).toBe("[]");
  });

  test("every gateway of a fleet masks it, at once and after a restart", async () => {
    await using second = await startGateway({ config, databaseUrl: gateway.databaseUrl! });
    await client.api.secrets.set.mutate({ name: "LATER", value: "later-8Jd3sVh61Zp4" });
    const shown = async () => {
      const command = `printf '%s%s ' later-8Jd 3sVh61Zp4 '${VALUE.slice(0, 5)}' '${VALUE.slice(5)}'`;
      return JSON.stringify((await invoke(second, { tool: "bash", parameters: { command } })).result?.content);
    };
    await expect.poll(shown).toMatch(/\[secret:\w+\] \[secret:\w+\]/);
    await second.restart();
    expect(await shown()).toMatch(/\[secret:\w+\] \[secret:\w+\]/);
  });
});

test.skipIf(!engine)("a container with only a shell has the same network, even after its relay is killed", async () => {
  const get = (url: string) => `wget -qO- --header "Authorization: $TOKEN" ${url}`;
  expect(await bash(get(`${plain.url}/boxed`), "boxed")).toMatch(/^\/boxed \[secret:/);
  expect(lastSeen(plain)).toBe(VALUE);
  expect(await bash(get(closed.url), "boxed")).toContain(`Blocked: ${closed.host} is not an allowed host`);
  const own = "echo mine > index.html; httpd -p 8000; wget -qO- http://localhost:8000/index.html";
  expect(await bash(own, "boxed")).toBe("mine");
  await bash("kill $(ps | awk '/[m]uster.node/ { print $1 }')", "boxed");
  await expect.poll(() => bash(get(`${plain.url}/again`), "boxed")).toMatch(/^\/again \[secret:/);
});
