import { hash, timingSafeEqual } from "node:crypto";
import { stringify } from "safe-stable-stringify";

export function sha256(text: string): string {
  return hash("sha256", text);
}

/** The same for equal JSON values, whatever the order of their keys. */
export function fingerprint(value: object): string {
  return sha256(stringify(value) ?? "");
}

/** Takes the same time wherever the two differ. */
export function isSameSecret(given: string, secret: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", secret, "buffer"));
}
