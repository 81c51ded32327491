import { createHmac, randomUUID } from "node:crypto";
import type { ErrorBody } from "@muster/protocol";
import type { Gateway } from "../gateway.ts";
import { until } from "../waiting.ts";
import { type Answer, type MockServer, serve } from "./server.ts";

const KEY = Buffer.from("the key of the tests' webhook");
export const HOOK_SECRET = `whsec_${KEY.toString("base64")}`;

export interface Delivery {
  id: string;
  path: string;
  at: number;
  conversation: string;
  text: string;
  taskId: string;
  file?: { name: string; data: string };
}

export interface Receiver extends MockServer {
  /** Every well-signed request, whatever it was answered. */
  tries: Delivery[];
  /** Those that were answered 200. */
  received: Delivery[];
  /** By conversation: the answers to give next, before 200 again. */
  answers: Map<string, (Answer | Promise<Answer>)[]>;
  /** The texts that a conversation has got, once there are that many. */
  texts(conversation: string, count?: number): Promise<string[]>;
}

export interface HookAnswer {
  httpStatus: number;
  status?: string;
  taskId: string;
  error?: ErrorBody;
}

/** Written from the specification, so that the gateway's library is checked against something else. */
function signature(key: Buffer, id: string, timestamp: string, body: string): string {
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

export async function startReceiver(key: Buffer = KEY): Promise<Receiver> {
  const [tries, received]: [Delivery[], Delivery[]] = [[], []];
  const answers: Receiver["answers"] = new Map();
  const server = await serve(async ({ path, headers, body }) => {
    const id = String(headers["webhook-id"]);
    if (headers["webhook-signature"] !== signature(key, id, String(headers["webhook-timestamp"]), body)) {
      return { status: 401 };
    }
    const delivery: Delivery = { ...JSON.parse(body), id, path, at: Date.now() };
    tries.push(delivery);
    const answer = (await answers.get(delivery.conversation)?.shift()) ?? {};
    if (!answer.status) received.push(delivery);
    return answer;
  });
  const texts: Receiver["texts"] = (conversation, count = 1) =>
    until(() => {
      const got = received.filter((each) => each.conversation === conversation).map(({ text }) => text);
      return got.length >= count && got;
    }, 25_000);
  return { ...server, tries, received, answers, texts };
}

/** Posts a signed message. A string is sent as it is. */
export async function hook(
  gateway: Gateway,
  message: object | string,
  { account = "ops", id = randomUUID() as string, key = KEY as Buffer, at = Date.now() } = {},
): Promise<HookAnswer> {
  const body = typeof message === "string" ? message : JSON.stringify(message);
  const timestamp = String(Math.floor(at / 1000));
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": signature(key, id, timestamp, body),
  };
  const response = await gateway.fetch(`/hooks/${account}`, { key: null, body, headers });
  return { httpStatus: response.status, ...((await response.json()) as { taskId: string }) };
}
