// A webhook's request as services send it: whether it has the secret, and what it says.
import { createHmac } from "node:crypto";
import { MusterError, type Schedule } from "@muster/protocol";
import { isSignedWith } from "../channels/webhook/channel.ts";
import { isSameSecret } from "../kernel/digest.ts";
import type { Happening } from "./template.ts";

export type Auth = Extract<Schedule, { kind: "webhook" }>["auth"];

export interface WebhookRequest {
  body: Buffer;
  headers: Record<string, string | undefined>;
}

const ID_HEADERS: Record<Auth, string[]> = {
  github: ["x-github-delivery"],
  standard: ["webhook-id"],
  bearer: ["idempotency-key", "webhook-id", "x-gitlab-event-uuid"],
};

/** Svix sends the three headers of Standard Webhooks under its own name. */
function standardHeaders({ headers }: WebhookRequest): Record<string, string> {
  const names = ["id", "timestamp", "signature"];
  return Object.fromEntries(
    names.map((name) => [`webhook-${name}`, headers[`webhook-${name}`] ?? headers[`svix-${name}`] ?? ""]),
  );
}

export function bearerOf(headers: WebhookRequest["headers"]): string | undefined {
  return /^Bearer +(\S.*)$/i.exec(headers.authorization ?? "")?.[1];
}

export async function hasSecret(auth: Auth, secret: string, request: WebhookRequest): Promise<boolean> {
  const { body, headers } = request;
  if (auth === "standard") return isSignedWith(secret, body, standardHeaders(request));
  if (auth === "bearer") return isSameSecret(bearerOf(headers) ?? headers["x-gitlab-token"] ?? "", secret);
  const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return isSameSecret(headers["x-hub-signature-256"] ?? "", signature);
}

/** Null if the sender gives none. Each such request is then a delivery of its own. */
export function deliveryIdOf(auth: Auth, request: WebhookRequest): string | null {
  const headers = { ...request.headers, ...standardHeaders(request) };
  return ID_HEADERS[auth].map((name) => headers[name]).find(Boolean) ?? null;
}

export function readHappening({ body, headers }: WebhookRequest): Happening {
  const type = headers["content-type"] ?? "";
  const text = new TextDecoder().decode(body);
  // By default GitHub posts a form, with the JSON in one field. curl calls any body a form.
  const form = /x-www-form-urlencoded/i.test(type) && !/^\s*[{[]/.test(text) && new URLSearchParams(text);
  let payload: unknown = form ? (form.get("payload") ?? Object.fromEntries(form)) : text;
  try {
    if (typeof payload === "string") payload = JSON.parse(payload);
  } catch {
    if (/json/i.test(type)) throw new MusterError("invalid_request", "The body is not valid JSON.");
  }
  const named = (payload as { type?: unknown } | null)?.type;
  const event = headers["x-github-event"] ?? headers["x-gitlab-event"] ?? (typeof named === "string" ? named : null);
  return { event, payload };
}
