import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { Webhook } from "standardwebhooks";
import { configFor } from "../support/index.ts";
import { signIn, test } from "./fixtures.ts";

const secret = `whsec_${Buffer.from("a secret of the webhook test").toString("base64")}`;

test("a sender is paired, a refused reply is dismissed and redelivered, and the sender is revoked", async ({
  page,
  managed,
  fleet,
}) => {
  const { gateway } = managed;
  const received: string[] = [];
  let status = 200;
  await using receiver = createServer((request, response) => {
    void json(request).then((body) => {
      if (status === 200) received.push((body as { text: string }).text);
      return response.writeHead(status).end();
    });
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const channels = { webhook: { accounts: { ops: { secret, url, dmPolicy: "pairing" } } } };
  await managed.configure(configFor({ url: fleet.modelUrl }, { channels }));
  fleet.script(() => "The build is green.");

  function write() {
    const [id, now] = [randomUUID(), new Date()];
    const body = JSON.stringify({ conversation: "ticket-7", sender: "user-42", text: "How is the build?" });
    const headers = {
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(secret).sign(id, now, body),
    };
    return gateway.fetch("/hooks/ops", { key: null, body, headers });
  }

  await signIn(page, `${gateway.url}/conversations?view=channels`, gateway.adminKey);
  await expect(page.getByRole("row", { name: "webhook ops" })).toContainText("connected");
  await write();
  await expect.poll(() => received).toHaveLength(1);
  await expect(page.getByRole("region", { name: "Pairing requests" })).toContainText(received[0]!.slice(-8));
  await page.getByRole("button", { name: "Approve as guest" }).click();
  const paired = page.getByRole("region", { name: "Paired senders" }).getByRole("listitem");
  await expect(paired).toContainText(/user-42.*guest, approved/);
  await page.getByRole("button", { name: "Make owner" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Make owner" }).click();
  await expect(paired).toContainText("owner, approved");
  await page.getByRole("button", { name: "Make guest" }).click();
  await expect(paired).toContainText("guest, approved");

  status = 403;
  await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Conversations" }).click();
  await write();
  await expect(page.getByText("1 message could not be delivered")).toBeVisible();
  await page.getByRole("combobox", { name: "Channel" }).selectOption("slack");
  await expect(page.getByText("No conversation matches")).toBeVisible();
  await page.getByRole("combobox", { name: "Channel" }).selectOption("webhook");
  await page.getByRole("table", { name: "Conversations" }).getByRole("link").click();
  const message = page.getByRole("dialog").getByRole("listitem");
  await expect(message).toContainText(/failed.*The build is green\..*answered 403/);
  await page.getByRole("button", { name: "Dismiss" }).click();
  await expect(message).toContainText("dismissed");
  status = 200;
  await page.getByRole("button", { name: "Redeliver" }).click();
  await expect(message).toContainText("delivered");
  expect(received.slice(1)).toEqual(["The build is green."]);

  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "Channels" }).click();
  await page.getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByRole("region", { name: "Paired senders" })).toContainText("None.");
});
