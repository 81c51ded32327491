import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import type { Gateway } from "../e2e/support/index.ts";
import type { Accepted } from "./evidence.ts";
import { chance, pick } from "./random.ts";

export const HOOK_SECRET = `whsec_${Buffer.from("the crash suite's own signing secret").toString("base64")}`;
const SENDERS = 8;
const MESSAGES_PER_SESSION = 6;
const GIVE_UP_MS = 120_000;

export interface Traffic extends AsyncDisposable {
  accepted: Accepted[];
  /** Answers that neither accepted a message nor asked for it again later. */
  surprises: string[];
  /** Sends one more message in the same way, and resolves once it has been accepted. */
  send(message: Omit<Accepted, "taskId">): Promise<void>;
  /** Resolves once every message that was begun has been acknowledged. */
  stop(): Promise<void>;
}

/** Senders that act as a careful client does: each repeats a message, to any gateway, until one acknowledges it. */
export function startTraffic(
  seed: number,
  gateways: Gateway[],
  perSecond: number,
  callbackUrl: string,
  scale: number,
): Traffic {
  const accepted: Accepted[] = [];
  const surprises: string[] = [];
  let stopped = false;

  function post(gateway: Gateway, { label, sender, via }: Omit<Accepted, "taskId">): Promise<Response> {
    const signal = AbortSignal.timeout(2000);
    if (via === "start") {
      const body = { message: label, idempotencyKey: label, metadata: { sender }, callbackUrl };
      return gateway.fetch("/trpc/tasks.start", { body, signal });
    }
    if (via === "send") {
      const body = { sessionKey: sender, message: label, idempotencyKey: label };
      return gateway.fetch("/trpc/sessions.send", { body, signal });
    }
    const body = JSON.stringify({ conversation: sender, sender, text: label });
    const now = new Date();
    const headers = {
      "webhook-id": label,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(HOOK_SECRET).sign(label, now, body),
    };
    return gateway.fetch("/hooks/crash", { key: null, body, headers, signal });
  }

  async function send(message: Omit<Accepted, "taskId">): Promise<void> {
    const deadline = Date.now() + GIVE_UP_MS;
    for (let tries = 0; Date.now() < deadline; tries++) {
      const answer = await post(pick(gateways, seed, "gateway", message.label, tries), message)
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => null);
      if (answer?.status === 200) {
        const body = JSON.parse(answer.text);
        return void accepted.push({ ...message, taskId: (body.result?.data ?? body).taskId });
      }
      if (answer && answer.status !== 429 && answer.status !== 503) surprises.push(`${answer.status} ${answer.text}`);
      await sleep(answer ? 500 : 20);
    }
    surprises.push(`No gateway accepted ${message.label}`);
  }

  const senders = Array.from({ length: SENDERS * scale }, async (_, number) => {
    for (let count = 0; !stopped; count++) {
      const name = `s${number}x${Math.floor(count / MESSAGES_PER_SESSION)}`;
      const via = number % 2 === 0 ? "webhook" : number % SENDERS === 1 ? "start" : "send";
      const label = `m${number}-${count}`;
      const sessionKey = `agent:${pick(["main", "capped"], seed, "agent", name)}:${name}`;
      const sender = { webhook: name, start: label, send: sessionKey }[via];
      await Promise.all([
        send({ label, sender, via }),
        sleep((chance(seed, "pause", label) * 2000 * SENDERS) / perSecond),
      ]);
    }
  });
  async function stop(): Promise<void> {
    stopped = true;
    await Promise.all(senders);
  }
  return { accepted, surprises, send, stop, [Symbol.asyncDispose]: stop };
}
