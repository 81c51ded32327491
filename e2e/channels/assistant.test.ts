import { afterAll, expect, test } from "vitest";
import { serve } from "../support/chat/server.ts";
import { startTelegram, TELEGRAM_TOKEN } from "../support/chat/telegram.ts";
import { configFor, startGateway, startModel, until } from "../support/index.ts";

const [OWNER, STRANGER] = [1, 2];
const PARAGRAPH = "<p>The harbour closes at dusk in winter, and the last ferry leaves an hour before that.</p>";
const page = `<html><title>Harbour</title><nav>Menu</nav><article>${PARAGRAPH.repeat(8)}</article></html>`;
const site = await serve(() => ({ body: Buffer.from(page), headers: { "content-type": "text/html" } }));
const call = (name: string, args: object) => ({ calls: [{ name, args }] });

/** Does each job as a model would, with nothing but what its request holds. */
const model = await startModel(({ lastUser, lastToolResult: result }) => {
  const fact = /Remember that (.*)/.exec(lastUser)?.[1];
  if (fact) return result ?? call("memory_save", { text: fact });
  if (lastUser.includes("Where is"))
    return result
      ? (JSON.parse(result).results[0]?.snippet ?? "I do not know")
      : call("memory_search", { query: "Where is the spare key?" });
  if (lastUser.includes("Remind me")) {
    const schedule = { kind: "at", at: new Date(Date.now() + 4000).toISOString() };
    return result
      ? "I will"
      : call("cron", { action: "add", job: { schedule, payload: { text: "Say: feed the cat" } } });
  }
  if (lastUser.includes("Say: feed the cat")) return "Feed the cat";
  if (!result) return call("web_fetch", { url: site.url });
  const content = /The harbour[^.]*\./.exec(result)?.[0];
  return content ? call("write", { path: "summary.md", content }) : "Here it is\nMEDIA:summary.md";
});
const telegram = await startTelegram();
const gateway = await startGateway({
  config: configFor(model, {
    browser: { allowedHosts: [new URL(site.url).host] },
    channels: {
      telegram: { apiRoot: telegram.url, botToken: TELEGRAM_TOKEN, dmPolicy: "open", ownerAllowFrom: [OWNER] },
    },
  }),
});
afterAll(async () => {
  await gateway.stop();
  await model.stop();
  telegram.close();
  site.close();
});

async function ask(sender: number, text: string) {
  const before = (await telegram.texts(sender, 0)).length;
  telegram.say(sender, text);
  return (await telegram.texts(sender, before + 1))[before];
}

test("an owner's day in Telegram: a fact, a reminder, and a page as a file", async () => {
  await ask(OWNER, "Remember that the spare key is under the gnome.");
  await gateway.restart();
  await ask(OWNER, "/new");
  expect(await ask(OWNER, "Where is the spare key?")).toContain("under the gnome");
  expect(await ask(STRANGER, "Where is the spare key?")).toBe("I do not know");
  expect(JSON.stringify(model.requests.at(-1)!.body)).not.toContain("gnome");

  expect(await ask(OWNER, "Remind me to feed the cat")).toBe("I will");
  await until(async () => (await telegram.texts(OWNER)).includes("Feed the cat"), 25_000);

  expect(await ask(OWNER, "Sum up the harbour's page, as a file")).toBe("Here it is");
  const file = await until(() => telegram.sentFiles[0]);
  expect([file.to, file.name, file.data.toString()]).toEqual([String(OWNER), "summary.md", PARAGRAPH.slice(3, -4)]);
  expect(await telegram.texts(STRANGER)).toEqual(["I do not know"]);
});
