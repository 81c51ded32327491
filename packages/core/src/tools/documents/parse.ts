// Runs in a thread. Each parser loads on first use.
import { MusterError } from "@muster/protocol";

export interface Source {
  /** An address, or a path. */
  name: string;
  kind: "pdf" | "html" | "text";
  bytes: Uint8Array;
  /** As the server named it. */
  charset?: string | undefined;
  markdown?: boolean;
  /** Reading may stop once there is more text than this. */
  enough: { chars: number } | { lines: number };
}

export interface Document {
  title: string;
  text: string;
}

type Sniff = (bytes: Uint8Array, options: object) => string;

async function decode({ bytes, charset, kind }: Source): Promise<string> {
  // @ts-expect-error -- It has no types.
  const { default: sniff } = (await import("html-encoding-sniffer")) as { default: Sniff };
  const encoding = sniff(bytes, {
    transportLayerEncodingLabel: charset,
    defaultEncoding: "UTF-8",
    ...(kind === "html" ? { maxPrescanBytes: 65_536 } : { xml: true }),
  });
  return new TextDecoder(encoding).decode(bytes);
}

export async function parseDocument(source: Source): Promise<Document> {
  if (source.kind === "pdf") return (await import("./pdf.ts")).readPdf(source);
  const text = await decode(source);
  if (source.kind === "html") return (await import("./html.ts")).readHtml(text, source);
  if (text.includes("\0")) throw new MusterError("tool_error", `${source.name} is not a page, a PDF or text.`);
  return { title: "", text };
}
