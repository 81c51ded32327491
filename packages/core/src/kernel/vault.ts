import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";

/** The start of every sealed value, as a regular expression for Postgres. */
export const SEALED_FORM = "^v1[.][A-Za-z0-9+/]{16}[.]";

/** Encrypts what is stored and must stay secret, under a key derived from `MUSTER_SECRET`. */
export class Vault {
  readonly #key: Buffer;
  readonly #markKey: Buffer;

  constructor(secret: string) {
    this.#key = Buffer.from(hkdfSync("sha256", secret, "", "muster vault 1", 32));
    this.#markKey = Buffer.from(hkdfSync("sha256", secret, "", "muster mark 1", 32));
  }

  /** The same for the same text throughout a fleet. Without the secret, no guess at the text can be checked. */
  mark(text: string): string {
    return createHmac("sha256", this.#markKey).update(text).digest("base64");
  }

  /** A secret of 32 bytes, in base64, that is the same for the same purpose throughout a fleet. It equals no mark. */
  derive(purpose: string): string {
    return Buffer.from(hkdfSync("sha256", this.#markKey, "muster derived 1", purpose, 32)).toString("base64");
  }

  seal(text: string): string {
    const nonce = randomBytes(12);
    const cipher = createCipheriv(CIPHER, this.#key, nonce);
    const body = Buffer.concat([cipher.update(text, "utf8"), cipher.final()]);
    return ["v1", ...[nonce, cipher.getAuthTag(), body].map((part) => part.toString("base64"))].join(".");
  }

  open(sealed: string): string {
    const [, nonce = "", tag = "", body = ""] = sealed.split(".");
    const decipher = createDecipheriv(CIPHER, this.#key, Buffer.from(nonce, "base64"), { authTagLength: 16 });
    decipher.setAuthTag(Buffer.from(tag, "base64"));
    return Buffer.concat([decipher.update(body, "base64"), decipher.final()]).toString("utf8");
  }
}
