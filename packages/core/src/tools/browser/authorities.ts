// On Linux, Chromium takes extra certificate authorities only from an NSS database in its user's home.
import { execFile } from "node:child_process";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { getCACertificates } from "node:tls";
import { promisify } from "node:util";
import { extraAuthorities } from "@muster/network";
import type { App } from "../../kernel/context.ts";

const plain = (certificate: string): string => certificate.replaceAll(/\s/g, "");

/** The variables under which Chromium trusts the authorities of NODE_EXTRA_CA_CERTS. */
export async function browserTrust({ homePath, log }: App): Promise<{ HOME?: string }> {
  const usual = new Set(getCACertificates("bundled").map(plain));
  const extra = extraAuthorities().filter((each) => !usual.has(plain(each)));
  if (extra.length === 0 || process.platform !== "linux") return {};
  const HOME = join(homePath, "browser/home");
  const folder = join(HOME, ".pki/nssdb");
  async function certutil(args: string[], input = ""): Promise<void> {
    const running = promisify(execFile)("certutil", ["-d", `sql:${folder}`, ...args]);
    running.child.stdin?.on("error", () => {}).end(input);
    await running;
  }
  try {
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true });
    await certutil(["-N", "--empty-password"]);
    for (const [at, each] of extra.entries()) await certutil(["-A", "-a", "-t", "C,,", "-n", `extra ${at}`], each);
    return { HOME };
  } catch (error) {
    const remedy = "It needs certutil: sudo apt-get install libnss3-tools";
    log.warn(`The browser does not trust NODE_EXTRA_CA_CERTS (${(error as Error).message}). ${remedy}`);
    return {};
  }
}
