// The authority that lets the proxy read HTTPS to a host that has secrets. Its key is made when first needed, cannot be
// exported, and is gone when the gateway stops.
// oxlint-disable-next-line import/no-unassigned-import -- The certificate library cannot load without it.
import "reflect-metadata";
import { KeyObject } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { LRUCache } from "lru-cache";

export interface Authority {
  /** Its certificate, as PEM. */
  certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

function validFor(days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + days * DAY_MS) };
}

/** Python verifies strictly, and refuses a chain that lacks any of these extensions. */
export async function createAuthority(name: string): Promise<Authority> {
  const keys = await crypto.subtle.generateKey(ALGORITHM, false, ["sign", "verify"]);
  const hostKeys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const key = KeyObject.from(hostKeys.privateKey).export({ type: "pkcs8", format: "pem" });
  const own = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    ...validFor(3650),
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });

  async function issue(host: string): Promise<SecureContext> {
    // Behind a proxy, npm checks an address's certificate against the name localhost.
    const names: x509.JsonGeneralName[] = [{ type: "dns", value: isIP(host) ? "localhost" : host }];
    if (isIP(host)) names.push({ type: "ip", value: host });
    const certificate = await x509.X509CertificateGenerator.create({
      subject: "O=Muster",
      issuer: own.subject,
      ...validFor(30),
      publicKey: hostKeys.publicKey,
      signingKey: keys.privateKey,
      signingAlgorithm: ALGORITHM,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension(names),
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    return createSecureContext({ key, cert: certificate.toString("pem") });
  }

  const contexts = new LRUCache<string, SecureContext>({ max: 200, ttl: DAY_MS, fetchMethod: issue });
  return { certificate: own.toString("pem"), contextFor: (host) => contexts.forceFetch(host) };
}
