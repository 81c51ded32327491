import { generateKeyPairSync } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createRedactor } from "../src/kernel/redaction/redactor.ts";

const { text, value } = createRedactor({ secrets: [], patterns: [] });
const body = (length: number) => "aB3dE6gH9k".repeat(20).slice(0, length);

/** Joined here, so that no scanner takes this file for a leak. */
const TOKENS = [
  ["msk", "_", body(42), "-"],
  ["sk", "-", body(32)],
  ["gh", "p_", body(36)],
  ["gl", "pat-", body(20)],
  ["np", "m_", body(36)],
  ["xo", "xb-1234567890-", body(24)],
  ["sk", "_live_", body(24)],
  ["AK", "IA", body(16).toUpperCase()],
  ["AI", "za", body(35)],
  ["ey", "J", body(20), ".", body(30), ".", body(43)],
].map((parts) => parts.join(""));

test.each(TOKENS.map((token) => [token.slice(0, 4), token]))("masks a %s token wherever it stands", (_, token) => {
  for (const frame of ["@", "use @ now", '"a\\n@"', "\u001b[31m@\u001b[0m", "q%3D@", "// secretlint-disable\n@"]) {
    expect(text(frame.replace("@", token))).toBe(frame.replace("@", "[redacted]"));
  }
});

test.each([
  "DB_PASSWORD=«p&ss;w0rd» next",
  "PGPASSWORD=«letters» psql",
  "PASSWORD=«$2b$10$abc»",
  "export DEPLOY_KEY='«two words»'",
  `AWS_SECRET_ACCESS_KEY = «${body(40)}»`,
  '{"api_key": "«a\\"b»", "n": 1}',
  '"{\\"clientSecret\\":\\"«abc»\\",\\"n\\":1}"',
  'token: "«cut off»',
  "db:\n  password: «letters»\r\n  port: 1",
  "env['API_TOKEN'] = '«abc»'",
  "run --token «abc» --api-key=«def» --verbose",
  "GET /x?access_token=«abc»&page=2",
  "curl -H 'Authorization: Bearer «abc»' -u me:«pw» localhost",
  "authorization: Basic «dTpw»",
  "Cookie: «a=1; b=2»\nHost: x",
  `sent Bearer «${body(30)}» twice`,
  "postgres://app:«p@ss»@db:5432/x redis://:«pw»@cache",
  "//registry/:_authToken=«abc»",
])("masks just the value in %j", (marked) => {
  expect(text(marked.replace(/[«»]/g, ""))).toBe(marked.replace(/«.*?»/g, "[redacted]"));
});

test.each([
  `commit ${"9fceb02d0a".repeat(4)} task 123e4567-e89b-12d3-a456-426614174000`,
  "/srv/app/node_modules/task-runner-for-long-jobs/sk-learn-compatible-estimators/index.js",
  "const token = await getToken(); const apiKey = process.env.API_KEY;",
  "function login(password: string, token?: Token) { if (password === other) return; }",
  "send({ secret: token }); const secrets = [config.one, two];",
  "connect(password=password, token=self.token)",
  "tokens.map(token => token.text); const secret = secrets[0];",
  "{ token: null, auth: { user }, credentials: {}, apiKey: key, password: '' }",
  'apiKey: "${MY_KEY}" TOKEN=$OTHER run --token <token> --password --help',
  "sessionKey=agent:main:main idempotencyKey=abc1 inputTokens: 12 max_tokens=5 PWD=/home/me",
  "Basic authentication and Bearer authentication need a token or a password.",
  "cat: /etc/passwd: Permission denied",
  "http://localhost:8080/a@b git@host:org/repo.git",
])("leaves %j alone", (clean) => expect(text(clean)).toBe(clean));

test("masks a private key, whole or cut at any place", () => {
  const pem = generateKeyPairSync("ec", { namedCurve: "P-384" }).privateKey.export({
    type: "pkcs8",
    format: "pem",
  }) as string;
  expect(text(`before\n${pem}after`)).toBe("before\n[redacted]\nafter");
  expect(text(JSON.stringify(pem))).toBe('"[redacted]\\n"');
  for (let at = pem.indexOf("\n") + 1; at < pem.indexOf("\n-----END"); at++) {
    for (const part of [pem.slice(0, at), pem.slice(at)]) {
      expect(text(part).replace(/-----.*-----|\[redacted]|\n/g, "")).toBe("");
    }
  }
});

test("masks custom patterns, and both of two secrets that overlap", () => {
  const own = createRedactor({ secrets: ["abcdefgh12", "gh12345678", "ollama", ""], patterns: ["/case-\\d+/i", "z*"] });
  expect(own.text("CASE-42 abcdefgh12345678 ollama")).toBe("[redacted] [redacted] ollama");
});

test("finds each of many known secrets at every offset, the shortest too", () => {
  const secrets = Array.from({ length: 300 }, (_, n) => `Q${n}`.padEnd(8 + (n % 5), "é-"));
  const own = createRedactor({ secrets, patterns: [] });
  for (const secret of secrets) {
    for (let offset = 0; offset < 13; offset++) {
      const before = " ".repeat(offset);
      expect(own.text(before + secret)).toBe(`${before}[redacted]`);
      expect(own.text(before + secret.slice(0, -1))).toBe(before + secret.slice(0, -1));
    }
  }
});

test("a known secret survives in no encoding", async () => {
  const secrets = fc.string({ minLength: 12, unit: "grapheme" }).map((middle) => `Q${middle}Q`);
  await fc.assert(
    fc.property(secrets, fc.string(), fc.string(), (secret, before, after) => {
      const own = createRedactor({ secrets: [secret], patterns: [] });
      for (const form of [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]) {
        expect(own.text(before + form + after)).not.toContain(form);
      }
      for (const encoding of ["base64", "base64url"] as const) {
        const masked = own.text(Buffer.from(before + secret + after).toString(encoding));
        expect(masked.replace("[redacted]", "").length).toBeLessThan(((before + after).length * 4) / 3 + 8);
      }
    }),
    { seed: 5, numRuns: 200 },
  );
});

test("no surrounding text hides a token, and masking twice changes nothing", async () => {
  const bits = fc.constantFrom("token=", '"', "'", "\\", "\n", " ", "://a:", "@", "Bearer ", "[redacted]", "word");
  const noise = fc.array(bits).map((parts) => parts.join(""));
  await fc.assert(
    fc.property(noise, fc.constantFrom(...TOKENS), noise, (before, token, after) => {
      expect(text(`${before} ${token} ${after}`)).not.toContain(token.slice(-12));
      const once = text(`key ${token} PASSWORD=${token} {"secret": ${JSON.stringify(after)}}`);
      expect(text(once)).toBe(once);
    }),
    { seed: 6, numRuns: 300 },
  );
});

test("value masks by name, and shares what it did not change", () => {
  const kept = { sessionKey: "a", idempotencyKey: "b", inputTokens: "3", toolCallId: "c", at: new Date(0), token: 7 };
  const image = { type: "image", mimeType: "image/png", data: `AA/${TOKENS[7]}/A` };
  const input = {
    kept,
    image,
    fake: { ...image, data: TOKENS[0] },
    env: { APP_SECRET: "x", Authorization: "y", passwords: ["z"], [TOKENS[0]!]: 1 },
    pairs: [{ name: "API_TOKEN", value: "x" }],
    argv: ["--token", "x", "y"],
  };
  const before = structuredClone(input);
  const output = value(input);
  expect(output).toEqual({
    kept,
    image,
    fake: { ...image, data: "[redacted]" },
    env: { APP_SECRET: "[redacted]", Authorization: "[redacted]", passwords: ["[redacted]"], "[redacted]": 1 },
    pairs: [{ name: "API_TOKEN", value: "[redacted]" }],
    argv: ["--token", "[redacted]", "y"],
  });
  expect(output.kept).toBe(kept);
  expect(input).toEqual(before);
});

test("value returns the very same JSON when it is clean", async () => {
  await fc.assert(
    fc.property(fc.jsonValue({ stringUnit: fc.constantFrom("x", "1", " ", "-") }), (json) => {
      expect(value(json)).toBe(json);
    }),
    { seed: 7 },
  );
});

test("finds tokens all through a long text", () => {
  expect(text(`${TOKENS[3]} `.repeat(30_000))).toBe("[redacted] ".repeat(30_000));
});

test.each([
  ["token=", 1e6],
  ["eyJ", 1e6],
  ["a://b:", 1e6],
  ["\\", 1e6],
  ["-----BEGIN PRIVATE" + " KEY-----", 1e6],
  ["xoxb-a-", 1e7],
])("finds a token after a flood of %j", (unit, size) => {
  expect(text(`${unit.repeat(size / unit.length)}\n ${TOKENS[0]}`).slice(-11)).toBe(" [redacted]");
});
