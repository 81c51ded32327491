import type { Page } from "@playwright/test";
import assert from "node:assert/strict";
import pg from "pg";
import { type Gateway, privateDatabaseUrl, startModel } from "../../e2e/support/index.ts";
import { launchBrowser, signedInPage, timeToShow } from "../browser.ts";
import { median, percentile, type Scenario } from "../measure.ts";
import { size } from "../size.ts";

const SHORT = 10;
const MESSAGES = 10_000;
const TYPED = "the quick brown fox jumps over the lazy dog ".repeat(5);

interface Seeded {
  sessionKey: string;
  /** The text of its newest message. */
  last: string;
}

async function seedSession(gateway: Gateway, messages: number): Promise<Seeded> {
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main" });
  const database = new pg.Client(privateDatabaseUrl(gateway));
  await database.connect();
  await database.query(
    `WITH numbered AS (UPDATE sessions SET last_seq = ${messages} WHERE key = $1)
     INSERT INTO session_events (session_key, seq, type, role, body, at)
     SELECT $1, seq, 'message', role, format('{"type":"message","taskId":null,"message":{"role":"%s","stopReason":"stop",
       "content":[{"type":"text","text":"Message %s"}]}}', role, seq)::json, now()
     FROM generate_series(1, ${messages}) seq, LATERAL (SELECT (ARRAY['assistant', 'user'])[seq % 2 + 1] AS role) r`,
    [sessionKey],
  );
  await database.end();
  return { sessionKey, last: `Message ${messages}` };
}

/** Types into a long session while a reply streams into it, a hundred words a second. */
export const run: Scenario = async ({ start, report }) => {
  const text = "Some **bold** text, `code` and a list:\n\n- one\n- two\n\n".repeat(500);
  await using model = await startModel(({ lastUser }) =>
    lastUser === "Go on" ? { text: `Streaming. ${text}`, chunkDelayMs: 10, hang: true } : "A summary.",
  );
  await using gateway = await start({ models: { providers: { local: { baseUrl: model.url } } } });
  const sessions = [await seedSession(gateway, SHORT), await seedSession(gateway, MESSAGES)];
  await using browser = await launchBrowser();
  const open = (page: Page, { sessionKey, last }: Seeded): Promise<number> =>
    timeToShow(page, `${gateway.url}/sessions?key=${sessionKey}`, last);
  const times = sessions.map((): number[] => []);
  for (let sample = 0; sample < size(5, 2); sample++) {
    for (const [at, session] of sessions.entries()) {
      await using fresh = await signedInPage(browser, gateway);
      times[at]!.push(await open(fresh, session));
    }
  }
  report("Open a session of 10 messages", `p50 ${median(times[0]!).toFixed(0)} ms`);
  report("Open a session of 10,000 messages", `p50 ${median(times[1]!).toFixed(0)} ms`);

  const page = await signedInPage(browser, gateway);
  await open(page, sessions[1]!);
  const { sessionKey } = sessions[1]!;
  await gateway.client.api.sessions.send.mutate({ sessionKey, message: "Go on" });
  const reply = page.getByRole("article").filter({ hasText: "Streaming." });
  const before = (await reply.innerText()).length;
  await page.evaluate(`delays = [];
    addEventListener("keydown", (event) => requestAnimationFrame(() => delays.push(performance.now() - event.timeStamp)))`);
  const box = page.getByRole("textbox", { name: "Message" });
  await box.pressSequentially(TYPED, { delay: 30, timeout: 0 });
  assert.equal(await box.inputValue(), TYPED, "Some input was dropped");
  assert.ok((await reply.innerText()).length > before, "Nothing streamed during the typing");
  const delays = await page.evaluate<number[]>("delays");
  const [p50, p95] = [0.5, 0.95].map((fraction) => percentile(delays, fraction).toFixed(0));
  report("Key to frame, while a reply streams", `p50 ${p50} ms, p95 ${p95} ms; all ${TYPED.length} keys arrived`);
};
