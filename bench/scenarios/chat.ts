import assert from "node:assert/strict";
import pg from "pg";
import { privateDatabaseUrl, startModel } from "../../e2e/support/index.ts";
import { launchBrowser, signedInPage, timeToShow } from "../browser.ts";
import { percentile, type Scenario } from "../measure.ts";

const MESSAGES = 10_000;
const TYPED = "the quick brown fox jumps over the lazy dog ".repeat(5);

/** Types into a long session while a reply streams into it, a hundred words a second. */
export const run: Scenario = async ({ start, report }) => {
  const text = "Some **bold** text, `code` and a list:\n\n- one\n- two\n\n".repeat(500);
  await using model = await startModel(({ lastUser }) =>
    lastUser === "Go on" ? { text: `Streaming. ${text}`, chunkDelayMs: 10, hang: true } : "A summary.",
  );
  await using gateway = await start({ models: { providers: { local: { baseUrl: model.url } } } });
  const { sessionKey } = await gateway.client.api.sessions.create.mutate({ agentId: "main" });
  const database = new pg.Client(privateDatabaseUrl(gateway));
  await database.connect();
  await database.query(
    `WITH numbered AS (UPDATE sessions SET last_seq = ${MESSAGES} WHERE key = $1)
     INSERT INTO session_events (session_key, seq, type, role, body, at)
     SELECT $1, seq, 'message', role, format('{"type":"message","taskId":null,"message":{"role":"%s","stopReason":"stop",
       "content":[{"type":"text","text":"Message %s"}]}}', role, seq)::json, now()
     FROM generate_series(1, ${MESSAGES}) seq, LATERAL (SELECT (ARRAY['assistant', 'user'])[seq % 2 + 1] AS role) r`,
    [sessionKey],
  );
  await database.end();

  await using browser = await launchBrowser();
  const page = await signedInPage(browser, gateway);
  const opened = await timeToShow(page, `${gateway.url}/sessions?key=${sessionKey}`, `Message ${MESSAGES}`);
  report("Open a session of 10,000 messages", `${opened.toFixed(0)} ms`);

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
