import { randomUUID } from "node:crypto";
import { z } from "zod";
import { configError, type Path, type Warn } from "../../config/config-error.ts";
import { field } from "../../config/spellings.ts";
import type { ChannelAccount } from "../../kernel/config.ts";
import { accessKeys, address, byId, defineChannel, rule, token } from "../definition.ts";

export const webhook = defineChannel({
  // It lets every sender in by default, so an unknown key is an error: it may have been meant to keep someone out.
  schema: z
    .strictObject({
      ...accessKeys,
      secret: token.describe("Signs messages and replies as Standard Webhooks: `whsec_` and base64, or plain text"),
      url: address.optional().describe("Where replies are posted"),
      groups: byId(rule).describe("Groups by id, or `*` for all others"),
    })
    .describe(
      "A signed webhook, at `POST /hooks/<account>`. Its signature vouches for any sender, so it lets " +
        "everyone in and needs no mention until it is given `allowFrom`, `dmPolicy`, `groups` or " +
        "`requireMention`. As on Telegram, `allowFrom` can stand in for `groupAllowFrom`",
    ),
  tokens: ["secret"],
  textLimit: null,
  // The body is signed on the event loop.
  fileBytes: 5_000_000,
  groups: { key: "groups" },
  callsIn: true,
  vouchesForSenders: true,
  resolve({ blocks, path, tokens: { secret = "" } }, warn) {
    checkSigningSecret(secret, [...path, "secret"], warn);
    const url = field(blocks, "url").at(-1)?.value;
    if (!url) warn([...path, "url"], "is not set, so replies cannot be delivered");
    return { ...(url && { url }) };
  },
  loadAdapter: () => import("./adapter.ts"),
});

export function checkSigningSecret(secret: string, path: Path, warn: Warn): void {
  if (secret.startsWith("whsec_") && !z.base64().min(1).safeParse(secret.slice(6)).success)
    throw configError(path, "expected base64 after whsec_");
  if (secret.length < 16) warn(path, "is short enough to guess; use 32 or more random characters");
}

/** Whether a request is signed as Standard Webhooks. */
export async function isSignedWith(secret: string, body: Buffer, headers: Record<string, string>): Promise<boolean> {
  return (await import("./adapter.ts")).isSigned(secret, body, headers);
}

/** An unknown account is checked against a secret that nobody has, so that it takes as long as a known one. */
export function isSignedHook(
  account: ChannelAccount | undefined,
  body: Buffer,
  headers: Record<string, string>,
): Promise<boolean> {
  return isSignedWith(account?.settings.secret ?? randomUUID(), body, headers);
}
