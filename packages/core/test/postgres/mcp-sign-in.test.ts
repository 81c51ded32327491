import { expect, test } from "vitest";
import { SYSTEM } from "../../src/kernel/context.ts";
import { askForSignIn, readSignIn, writeSignIn } from "../../src/tools/outside/mcp-credentials.ts";
import { startCore } from "./harness.ts";

const { app } = await startCore();
const server = { id: "one", name: "tracker", url: "http://127.0.0.1/mcp", oauth: {} };

test("a refusal that arrives after a sign-in does not ask for another, unless it is of that sign-in's token", async () => {
  const tokens = { access_token: "the-newer-token", token_type: "Bearer" };
  const credentials = app.vault.seal(JSON.stringify({ redirectUrl: server.url, tokens }));
  await app.db.transaction(SYSTEM, async (tx) => writeSignIn(tx, server, { credentials, version: 1 }));
  const wanted = [];
  for (const token of [undefined, "an-older-token", tokens.access_token]) {
    await askForSignIn(app, server, {}, { token });
    wanted.push((await readSignIn(app, server)).wanted);
  }
  expect(wanted).toEqual([false, false, true]);
});
