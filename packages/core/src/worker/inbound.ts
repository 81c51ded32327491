// What a chat sends that no model reads: `/approve`, `/deny`, and the presses of buttons.
import { v7 as uuid } from "uuid";
import { type Decider, deciderFor } from "../access/approvers.ts";
import { personPrincipal, senderPrincipal } from "../access/principals.ts";
import type { InboundMessage, InboundOutcome, Press } from "../channels/adapter.ts";
import { adapterOf } from "../channels/registry.ts";
import { answerByButton } from "../conversations/answers.ts";
import { findPairing } from "../conversations/pairing.ts";
import { receiveMessage } from "../conversations/receive.ts";
import { admit } from "../conversations/route.ts";
import type { ChannelAccount } from "../kernel/config.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { logFailure } from "../kernel/failures.ts";
import { q } from "../kernel/sql.ts";
import { linkedGrant } from "../people/sender-links.ts";
import { decideFromChat, parseDecision } from "../tools/approvals/from-chat.ts";

/** A linked sender acts as their person, and as nobody once that person has left. */
async function identify(app: App, { channel, account }: ChannelAccount, senderId: string): Promise<Decider> {
  const sender = senderPrincipal({ channel, account, senderId });
  const grant = await linkedGrant(app, sender.id);
  if (grant === null) return { principal: sender, grant, selves: [], agents: [] };
  return deciderFor(app, grant?.person ? personPrincipal(grant.person) : sender, grant ?? null);
}

/** Returns once the message has been stored or acted on. A named approver may decide although they may not chat. */
export async function receiveFromChat(
  app: App,
  account: ChannelAccount,
  message: InboundMessage,
): Promise<InboundOutcome> {
  const decision = parseDecision(message.text);
  if (!decision) return receiveMessage(app, account, message);
  const senderId = message.sender.id;
  const [decider, pairing] = await Promise.all([identify(app, account, senderId), findPairing(app, account, senderId)]);
  if (decider.agents.length === 0 && admit(account, message, pairing !== undefined).verdict !== "admit")
    return receiveMessage(app, account, message);
  const text = await decideFromChat(app, account, decider, decision);
  const fresh = await app.db.transaction(SYSTEM, (tx) =>
    tx.query(
      q
        .insertInto("inboundMessages")
        .values({ channel: account.channel, account: account.account, messageId: message.id })
        .onConflict((conflict) => conflict.doNothing())
        .returning("messageId"),
    ),
  );
  if (fresh.length === 0) return { status: "duplicate", taskId: null };
  // Why nothing was decided is worth one try. A decision itself is told through the outbox.
  if (text) {
    const adapter = await adapterOf(account.channel);
    await adapter
      .send(account, {
        address: message.address,
        text,
        idempotencyKey: uuid(),
        taskId: null,
        signal: AbortSignal.timeout(10_000),
      })
      .catch((error: unknown) => logFailure(app, "Could not answer a chat command", error));
  }
  return { status: "accepted", taskId: null };
}

export async function receivePress(
  app: App,
  account: ChannelAccount,
  { senderId, command }: Press,
): Promise<string | null> {
  try {
    const decider = await identify(app, account, senderId);
    const decision = parseDecision(command);
    if (decision) return await decideFromChat(app, account, decider, decision);
    const [, ...choice] = /^\/answer ([\da-f-]{36}) (\d) (\d)$/.exec(command) ?? [];
    if (choice.length === 0) return "Muster takes /approve or /deny here, and a request's code.";
    return await answerByButton(app, decider.principal, choice);
  } catch (error) {
    logFailure(app, "Could not take the press of a button", error);
    return "That did not go through. Try again.";
  }
}
