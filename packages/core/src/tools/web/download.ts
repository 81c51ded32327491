// A GET under the browser's network rules. Each hop is checked, and connects only to the addresses that were.
import { MIMEType } from "node:util";
import { createDispatcher } from "@muster/network/dispatcher";
import { MusterError } from "@muster/protocol";
import { fetch } from "undici";
import type { BrowserConfig, WebConfig } from "../../kernel/config.ts";
import { type CheckedTarget, formatTarget, listsHost, resolveChecked, targetOf } from "../../kernel/network.ts";
import { mayConnect } from "../browser/guard-proxy.ts";
import { isPdf, MAX_PDF_BYTES } from "../documents/document.ts";
import type { Source } from "../documents/parse.ts";
import { reaching, readBody } from "./http.ts";

export interface Download extends Pick<Source, "kind" | "bytes" | "charset"> {
  /** After redirects. */
  url: string;
  cut: boolean;
}

export interface Terms extends Readonly<WebConfig["fetch"]> {
  browser: BrowserConfig;
  /** Called before a host is so much as looked up, since a name can carry data too. It may wait for a person. */
  admit(url: URL): Promise<void>;
  signal: AbortSignal;
}

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const ACCEPT = "text/html,application/xhtml+xml,text/markdown;q=0.9,*/*;q=0.8";
const MEDIA = /^(?:image\/(?!svg)|audio\/|video\/|font\/)/;

function checkUrl(url: URL, { blockedHosts }: Terms): void {
  if (!/^https?:$/.test(url.protocol))
    throw new MusterError("forbidden", `The page redirects to a ${url.protocol} address, which is not followed.`);
  if (url.username || url.password)
    throw new MusterError("invalid_request", "An address with a user or a password in it is not fetched.");
  const rule = "tools.web.fetch.ssrfPolicy.blockedHostnames";
  if (listsHost(blockedHosts, targetOf(url)))
    throw new MusterError("forbidden", `${url.hostname} is blocked by ${rule}.`, { rule });
}

async function resolve(url: URL, browser: BrowserConfig): Promise<CheckedTarget> {
  const target = targetOf(url);
  try {
    return await resolveChecked(target, (address) => mayConnect(browser, target, [address]));
  } catch (error) {
    if (!(error instanceof MusterError)) throw error;
    const rule = "browser.allowedHosts";
    const message = `${error.message} An admin can add "${formatTarget(target)}" to ${rule}.`;
    throw new MusterError("forbidden", message, { rule });
  }
}

function typeOf(header: string | null): MIMEType | null {
  try {
    return new MIMEType(header ?? "");
  } catch {
    return null;
  }
}

/** Servers often send a PDF as plain bytes, and a page with no type. */
function kindOf(type: string | undefined, bytes: Buffer): Source["kind"] {
  if (isPdf(bytes)) return "pdf";
  const isPage = type ? type.includes("html") : /<(?:!doctype|html|body)\b/i.test(bytes.toString("latin1", 0, 1024));
  return isPage ? "html" : "text";
}

/** The page, or where it redirects to. */
async function get(url: URL, terms: Terms, signal: AbortSignal): Promise<Download | URL> {
  const { lookup } = await resolve(url, terms.browser);
  const dispatcher = createDispatcher(lookup);
  try {
    const headers = { accept: ACCEPT, "user-agent": terms.userAgent };
    const response = await fetch(url, { dispatcher, signal, headers, redirect: "manual" });
    const next = REDIRECTS.has(response.status) && response.headers.get("location");
    // A header arrives as Latin-1, and browsers read this one as UTF-8.
    if (next) return new URL(Buffer.from(next, "latin1").toString(), url);
    if (!response.ok) throw new MusterError("tool_error", `${url.href} answered with HTTP ${response.status}.`);
    const type = typeOf(response.headers.get("content-type"));
    if (MEDIA.test(type?.essence ?? ""))
      throw new MusterError("tool_error", `${url.href} is ${type?.essence}; web_fetch takes pages, PDFs and text.`);
    const { bytes, cut } = await readBody(response.body, (start) =>
      isPdf(start) || type?.subtype === "pdf" ? MAX_PDF_BYTES : terms.maxResponseBytes,
    );
    const kind = kindOf(type?.essence, bytes);
    if (cut && kind === "pdf")
      throw new MusterError("too_large", `${url.href} is over the limit of ${bytes.length} bytes for a PDF.`);
    return { url: url.href, kind, bytes, cut, charset: type?.params.get("charset") ?? undefined };
  } finally {
    await dispatcher.destroy();
  }
}

export async function download(address: string, terms: Terms): Promise<Download> {
  let url = new URL(address);
  // The hops share the time. A wait for a person does not count.
  let seconds = terms.timeoutSeconds;
  for (let hops = 0; hops <= terms.maxRedirects; hops++) {
    checkUrl(url, terms);
    await terms.admit(url);
    const started = performance.now();
    const answer = await reaching(url.host, { seconds, signal: terms.signal }, (signal) => get(url, terms, signal));
    if (!(answer instanceof URL)) return answer;
    seconds = Math.max(1, Math.round(seconds - (performance.now() - started) / 1000));
    url = answer;
  }
  const message = `${address} redirects more than ${terms.maxRedirects} times (tools.web.fetch.maxRedirects).`;
  throw new MusterError("tool_error", message);
}
