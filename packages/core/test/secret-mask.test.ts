import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseConfig } from "../src/config/parse-config.ts";
import { createSecretMask, SECRET_MASKS } from "../src/kernel/redaction/secret-mask.ts";
import { toolNames } from "../src/tools/names.ts";

const seeded = { seed: 16, numRuns: 200 };
const secret = fc.string({ minLength: 10, maxLength: 40, unit: "grapheme" }).map((middle) => `Q${middle}Q`);
const encoders = [
  (text: string) => text,
  (text: string) => JSON.stringify(text).slice(1, -1),
  (text: string) => encodeURIComponent(text),
  (text: string) => btoa(Buffer.from(text).toString("latin1")),
];

/** Bytes of any kind with secrets, and starts of secrets, among them. */
const sample = fc.array(secret, { minLength: 1, maxLength: 3 }).chain((secrets) => {
  const forms = secrets.flatMap((each) => encoders.map((encode) => Buffer.from(encode(each))));
  const form = fc.constantFrom(...forms);
  const start = fc.tuple(form, fc.nat(20)).map(([whole, length]) => whole.subarray(0, length));
  const data = fc.array(fc.oneof(form, start, fc.uint8Array())).map((parts) => Buffer.concat(parts));
  return fc.record({ secrets: fc.constant(secrets), forms: fc.constant(forms), data });
});

function chunksOf(data: Buffer, sizes: number[]) {
  const chunks = [];
  for (let at = 0; at < data.length; at += chunks.at(-1)!.length)
    chunks.push(data.subarray(at, at + sizes[chunks.length % sizes.length]!));
  return chunks;
}
const sizes = fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1 });

test("no secret survives, however the bytes are split, and the masks give back every byte", async () => {
  await fc.assert(
    fc.property(sample, sizes, ({ secrets, forms, data }, sizes) => {
      const mask = createSecretMask(secrets, "key");
      const covered = new Map<string, string>();
      const whole = mask.bytes(data);
      for (const form of forms) expect(whole.includes(form)).toBe(false);

      const stream = mask.stream(covered);
      const streamed = Buffer.concat([...chunksOf(data, sizes).map((chunk) => stream.push(chunk)), stream.end()]);
      expect(streamed.toString("latin1")).toBe(whole.toString("latin1"));
      const restored = whole.toString("latin1").replace(SECRET_MASKS, (each) => covered.get(each)!);
      expect(restored).toBe(data.toString("latin1"));
    }),
    seeded,
  );
});

test("a pause lets out at most three characters of a secret, and loses no other", async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^Q[a-z]{12,30}$/), sizes, (hidden, sizes) => {
      const stream = createSecretMask([hidden], "key").stream();
      const chunks = chunksOf(Buffer.from(`Q? ${hidden} Q`), sizes);
      const shown = Buffer.concat(chunks.flatMap((chunk) => [stream.push(chunk), stream.pause()])).toString();
      expect(shown).toMatch(/^Q\? \w{0,3}\[secret:\w{8}\] Q$/);
      expect(stream.end()).toHaveLength(0);
    }),
    seeded,
  );
});

test.each([
  ["curl's URL encoding", "p%40ss%20w%2frd%21%22%24%c3%a9"],
  ["Python's URL encoding", "p%40ss%20w/rd%21%22%24%C3%A9"],
  ["PHP's JSON", 'p@ss w\\/rd!\\"$\\u00e9'],
  ["export -p", 'p@ss w/rd!\\"\\$é'],
])("a secret is masked in %s", (_, form) => {
  expect(createSecretMask(['p@ss w/rd!"$é'], "key").text(`<${form}>`)).toMatch(/^<\[secret:\w{8}\]>$/);
});

const RANDOM = "x7Kq92mZp4Lw81vRt5Yb";
const maskFor = (config: object, env = {}) =>
  createSecretMask(parseConfig(JSON.stringify(config), { env, home: "/home", baseDir: "/", toolNames }).secrets, "key");
const withVariable = (name: string, value: string) => ({ tools: { exec: { env: { [name]: value } } } });

test.each([
  ["DB_PASSWORD", "hunter2", "hunter2"],
  ["TOKEN_PROD", "correct-horse-battery", "correct-horse-battery"],
  ["GH", RANDOM, RANDOM],
  ["AWS_SECRET_ACCESS_KEY", `/${RANDOM}/abc`, `/${RANDOM}/abc`],
  ["DATABASE_URL", "postgres://app:open%20sesame@db/app", "open sesame"],
  ["SENTRY_DSN", `https://${RANDOM}@errors.example/1`, RANDOM],
  ["SLACK_WEBHOOK", `https://hooks.example/services/T1/${RANDOM}`, RANDOM],
  ["CURL_FLAGS", `-s -u me:${RANDOM}`, RANDOM],
  ["SIGNING_KEY", `-----BEGIN KEY-----\n${RANDOM}\n${RANDOM.toUpperCase()}\n-----END KEY-----`, RANDOM],
])("the secret in %s is masked", (name, value, hidden) => {
  expect(maskFor(withVariable(name, value)).text(hidden + value)).not.toContain(hidden);
});

test.each([
  ["PATH", "/opt/node22x64b1/bin:/usr/local/bin:/usr/bin"],
  ["NODE_ENV", "production"],
  ["LANG", "en_US.UTF-8"],
  ["AWS_DEFAULT_REGION", "eu-central-1"],
  ["CLUSTER", "prod-cluster-east2"],
  ["MAIN_CLASS", "OrderServiceApplication"],
  ["GIT_SHA", "9fceb02d0ae598e95dc970b74767f19372d61af8"],
  ["API", "https://api.example.com/v2/deployments?limit=100"],
  ["NODE_OPTIONS", "--max-old-space-size=4096 --enable-source-maps"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/etc/google/account.json"],
  ["POSTGRES_PASSWORD", "postgres"],
  ["TOKEN_LIMIT", "10000000"],
])("%s is no secret", (name, value) => {
  expect(maskFor(withVariable(name, value)).text(value)).toBe(value);
});

test.each([
  ["a skill's key", { skills: { entries: { a: { apiKey: RANDOM } } } }],
  ["a skill's variable", { skills: { entries: { a: { env: { A: RANDOM } } } } }],
  ["an own tool's variable", { tools: { custom: { a: { description: "a", command: ["a"], env: { A: "${V}" } } } } }],
  ["a runtime's variable", { agent: { runtime: { type: "acp", command: "a", env: { A: RANDOM } } } }],
  ["an MCP server's argument", { mcp: { servers: { a: { command: "a", args: ["--api-key", RANDOM] } } } }],
  ["an MCP server's URL", { mcp: { servers: { a: { url: "https://a.example/?key=${V}" } } } }],
  ["a header", { mcp: { servers: { a: { url: "https://a.example", headers: { "X-A": "Bearer ${V}" } } } } }],
  ["Basic auth", { models: { providers: { a: { headers: { Authorization: `Basic ${btoa(`me:${RANDOM}`)}` } } } } }],
  ["a channel's token", { channels: { telegram: { botToken: "${V}" } } }],
])("%s is masked", (_, config) => {
  expect(maskFor(config, { V: RANDOM }).text(RANDOM)).toMatch(/^\[secret:\w{8}\]$/);
});
