import { Webhook } from "standardwebhooks";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type ChannelAdapter, ChannelError, type Outgoing, refusalByReceiver } from "../adapter.ts";

/** Without the prefix, the secret's own bytes are the key. */
function signerOf(secret: string): Webhook {
  return secret.startsWith("whsec_") ? new Webhook(secret) : new Webhook(Buffer.from(secret), { format: "raw" });
}

export function isSigned(secret: string, body: Buffer, headers: Record<string, string>): boolean {
  try {
    signerOf(secret).verify(body, headers, { jsonParse: false });
    return true;
  } catch {
    return false;
  }
}

export function signedHeaders(secret: string, id: string, body: string): Record<string, string> {
  const now = new Date();
  return {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": signerOf(secret).sign(id, now, body),
  };
}

async function post(
  account: ChannelAccount,
  { address, text, taskId, idempotencyKey, signal }: Outgoing,
  file?: { name: string; data: string },
): Promise<void> {
  const { url, secret = "" } = account.settings;
  if (!url) throw new ChannelError(`The webhook account "${account.account}" has no url.`, { permanent: true });
  const body = JSON.stringify({ conversation: address.peerId, text, taskId, file });
  const headers = signedHeaders(secret, idempotencyKey, body);
  const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
  await response.body?.cancel();
  if (!response.ok) throw refusalByReceiver(response.status, response.headers.get("retry-after"));
}

export const adapter: ChannelAdapter = {
  send: post,
  sendFile: (account, { name, data, ...outgoing }) =>
    post(account, { ...outgoing, text: name }, { name, data: data.toString("base64") }),
};
