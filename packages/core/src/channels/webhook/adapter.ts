import { randomUUID } from "node:crypto";
import { Webhook } from "standardwebhooks";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type ChannelAdapter, ChannelError, refusal } from "../adapter.ts";

/** Without the prefix, the secret's own bytes are the key. */
function signerOf(secret: string): Webhook {
  return secret.startsWith("whsec_") ? new Webhook(secret) : new Webhook(Buffer.from(secret), { format: "raw" });
}

/** An unknown account is checked against a secret that nobody has, so that it takes as long as a known one. */
export function isSigned(account: ChannelAccount | undefined, body: Buffer, headers: Record<string, string>): boolean {
  try {
    signerOf(account?.settings.secret ?? randomUUID()).verify(body, headers, { jsonParse: false });
    return true;
  } catch {
    return false;
  }
}

export const adapter: ChannelAdapter = {
  async send(account, { address, text, taskId, idempotencyKey, signal }) {
    const { url, secret = "" } = account.settings;
    if (!url) throw new ChannelError(`The webhook account "${account.account}" has no url.`, { permanent: true });
    const body = JSON.stringify({ conversation: address.peerId, text, taskId });
    const now = new Date();
    const headers = {
      "content-type": "application/json",
      "webhook-id": idempotencyKey,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": signerOf(secret).sign(idempotencyKey, now, body),
    };
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
    await response.body?.cancel();
    if (response.ok) return;
    const { status } = response;
    const note = status < 400 ? ", and redirects are not followed" : "";
    throw refusal(`The receiver answered ${status}${note}.`, status, response.headers.get("retry-after"));
  },
};
