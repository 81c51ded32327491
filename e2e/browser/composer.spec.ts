import { buffer } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { gate, type ModelRequest, turn } from "../support/index.ts";
import { flat } from "../support/pictures.ts";
import { callThen, choose, openChat, replies, say, test } from "./fixtures.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("any other file is uploaded for the agent, and what the agent sends is a download", async ({ page, fleet }) => {
  fleet.script(({ lastUser, lastToolResult }) => {
    const [media] = /media\/inbound\/[^\]]+/.exec(lastUser) ?? [];
    return lastToolResult ? `Once more.\nMEDIA:${media}` : { calls: [{ name: "message", args: { media } }] };
  });
  await openChat(page, fleet.gateway);
  const file = { name: "data.bin", mimeType: "application/octet-stream", buffer: Buffer.of(0, 1) };
  await page.locator("input[type=file]").setInputFiles(file);
  await expect(page.getByRole("list", { name: "Attachments" })).toHaveText("data.bin");
  await say(page, "Send it back");
  const links = page.getByRole("link", { name: "Download data.bin" });
  await expect(links).toHaveCount(3);
  await expect(replies(page)).toHaveText("Once more.data.bin2 bytes");
  const [session] = (await fleet.gateway.client.api.sessions.list.query({ search: "Send it back" })).items;
  expect(session?.lastLine).toBe("Once more.");
  if (process.env.PICTURES) await page.screenshot({ path: "test-results/chat-files.png" });
  for (const link of await links.all()) {
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    expect(download.suggestedFilename()).toBe("data.bin");
    expect(await buffer(await download.createReadStream())).toEqual(file.buffer);
  }
});

test("files go with a message, to the model that was picked, and the request can be inspected", async ({
  page,
  fleet,
}) => {
  const requests: ModelRequest[] = [];
  fleet.script((request) => (requests.push(request), { text: "Seen.", usage: { input: 64_000, output: 1 } }));
  await openChat(page, fleet.gateway);
  const pixel = Buffer.from(PIXEL, "base64");
  await page.locator("input[type=file]").setInputFiles([
    { name: "small.png", mimeType: "image/png", buffer: pixel },
    // Over the gateway's limit on a request, unless the page encodes it again.
    { name: "large.png", mimeType: "image/png", buffer: Buffer.concat([pixel, Buffer.alloc(3_000_000)]) },
    { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("port 443") },
  ]);
  await expect(page.getByRole("list", { name: "Attachments" }).getByRole("listitem")).toHaveCount(3);
  await say(page, "Look");
  await expect(replies(page)).toHaveText("Seen.");
  await expect(page.getByRole("article", { name: "User" }).getByRole("img")).toHaveCount(2);
  expect(requests[0]!.lastUser).toContain("Look\n\nnotes.txt:\n```\nport 443\n```");
  await expect(page.getByRole("meter", { name: "Context" })).toHaveAttribute("aria-valuenow", "50");

  await page.getByLabel("Thinking level").selectOption("high");
  await page.getByLabel("Session model").selectOption("Another model…");
  await page.getByRole("dialog").getByLabel("Model").fill("local/large");
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Session model")).toHaveValue("local/large");
  await expect(page.getByLabel("Thinking level")).toHaveValue("high");
  await say(page, "Again");
  await expect(replies(page)).toHaveText(["Seen.", "Seen."]);
  await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
  expect(requests[1]!.model).toBe("large");

  await choose(page, "Session actions", "What the model sees");
  await expect(page.getByRole("group", { name: "system prompt" })).toHaveText(requests[1]!.system);
  await expect(page.getByRole("region", { name: "Messages" }).getByRole("listitem")).toHaveCount(4);
});

test("a message steers a run, and a completed command compacts the session", async ({ page, fleet }) => {
  const steered = gate();
  fleet.script(async ({ system, lastUser, lastToolResult }) => {
    if (system.startsWith("Summarize")) return "They wanted French.";
    if (lastUser !== "Start") return `Heard: ${lastUser}`;
    if (lastToolResult !== undefined) return "Finished unsteered.";
    await steered.wait();
    return { calls: [{ name: "glob", args: { pattern: "*" } }] };
  });
  await openChat(page, fleet.gateway);
  const box = page.getByRole("textbox", { name: "Message" });
  await say(page, "Start");
  await steered.reached;
  await box.fill("In French");
  await page.getByRole("button", { name: "Steer" }).click();
  await expect(page.getByRole("article", { name: "Queued message" })).toBeVisible();
  steered.open();
  await expect(replies(page)).toHaveText(["Heard: In French"]);

  await box.fill("/co");
  await expect(page.getByRole("listbox", { name: "Commands" }).getByRole("option")).toHaveText([/^\/compact/]);
  await box.press("Tab");
  await box.press("Enter");
  const compaction = page.getByRole("article", { name: "Compaction" });
  await compaction.getByText("Summary", { exact: true }).click();
  await expect(compaction).toContainText("They wanted French.");
});

test("the canvas follows its session in an origin of its own, and a snapshot shows in the chat", async ({
  page,
  fleet,
}) => {
  const { gateway } = fleet;
  const sessionKey = await openChat(page, gateway);
  const push = (html: string) =>
    gateway.client.api.tools.invoke.mutate({ tool: "canvas.push", sessionKey, parameters: { html } });
  const body = page.frameLocator("iframe").locator("body");
  await push("<h1>First</h1>");
  await expect(body).toHaveText("First");
  await push("<body><script>document.body.append(`origin: ${origin}`)</script>");
  await expect(body).toContainText("origin: null");
  await page.getByRole("button", { name: "Hide the canvas" }).click();
  await expect(page.locator("iframe")).toHaveCount(0);
  await page.getByRole("button", { name: "Show the canvas" }).click();
  await expect(body).toContainText("origin: null");

  fleet.script(({ tools, ...request }) =>
    callThen({ name: tools.find((name) => /^canvas.snapshot$/.test(name))! }, () => "Taken.")({ tools, ...request }),
  );
  await turn(gateway.client, sessionKey, "Take a picture");
  const picture = page.getByRole("img", { name: "Captured by the tool" });
  await expect(picture).toHaveAttribute("src", /^\/v1\/artifacts\//);
  await expect(picture).not.toHaveJSProperty("naturalWidth", 0);
});

test("a long screenshot that must be made lighter stays wide enough to read", async ({ page, fleet }) => {
  fleet.script(() => "Seen.");
  await openChat(page, fleet.gateway);
  const buffer = Buffer.concat([await flat(1280, 9000).png().toBuffer(), Buffer.alloc(1_000_000)]);
  await page.locator("input[type=file]").setInputFiles({ name: "page.png", mimeType: "image/png", buffer });
  await expect(page.getByRole("list", { name: "Attachments" }).getByRole("listitem")).toHaveCount(1);
  await say(page, "Look");
  await expect(page.getByRole("article", { name: "User" }).getByRole("img")).toHaveJSProperty("naturalWidth", 924);
});
