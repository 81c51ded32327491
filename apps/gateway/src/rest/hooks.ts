import { type App, findAccount, isSignedHook, receiveFromChat } from "@muster/core";
import { hookInput, hookOutput, MusterError } from "@muster/protocol";
import { type Route, route } from "./route.ts";

export function hookRoutes(app: App): Route[] {
  const accountOf = (params: unknown): ReturnType<typeof findAccount> =>
    findAccount(app.config.current.channels, { channel: "webhook", account: (params as { account: string }).account });
  const unsigned = (): MusterError =>
    new MusterError(
      "unauthorized",
      "The request is not signed for this account. Check the account's name, its secret, the three webhook-* headers and the clock.",
    );

  return [
    route({
      method: "POST",
      path: "/hooks/:account",
      summary: "Send a message on the webhook channel, signed as Standard Webhooks",
      open: true,
      input: hookInput,
      output: hookOutput,
      headers: {
        "webhook-id": "Unique to the message. A repeat starts nothing",
        "webhook-timestamp": "Seconds since 1970, within five minutes of now",
        "webhook-signature": "v1, and the HMAC-SHA256 of id.timestamp.body in base64",
      },
      async verify(body, { params, headers }) {
        if (!(await isSignedHook(accountOf(params), body, headers as Record<string, string>))) throw unsigned();
      },
      async handle({ conversation, sender, text, group, mentioned = false }, { params, headers }) {
        const account = accountOf(params);
        if (!account) throw unsigned();
        const id = String(headers["webhook-id"]);
        if (id.length > 255) throw new MusterError("invalid_request", "webhook-id: longer than 255 characters.");
        const peerId = String(conversation);
        const name = typeof group === "string" ? group : null;
        const outcome = await receiveFromChat(app, account, {
          id,
          address: { kind: group ? "group" : "direct", peerId, threadId: null },
          label: name,
          sender: { id: String(sender), name: null },
          groupKeys: name ? [peerId, name] : [peerId],
          mentioned,
          text,
        });
        if (outcome.status === "refused") throw new MusterError("forbidden", outcome.reason);
        return { ok: true, taskId: null, ...outcome };
      },
    }),
  ];
}
