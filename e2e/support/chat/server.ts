import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type Server } from "node:http";
import { buffer } from "node:stream/consumers";
import { reservePort } from "../ports.ts";

export interface Call {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  bytes: Buffer;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

export interface Answer {
  status?: number;
  headers?: Record<string, string>;
  /** Bytes are sent as they are, and anything else as JSON. */
  body?: unknown;
}

export interface MockServer extends Disposable {
  url: string;
  server: Server;
  /** Closes the port until `reopen`. */
  close(): void;
  reopen(): Promise<unknown>;
}

/** One pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** A file that a bot has sent to a chat. */
export interface SentFile {
  to: string;
  thread?: string | undefined;
  name: string;
  data: Buffer;
}

/** Undefined unless the request is multipart. It takes names without quotes too, as the services do. */
export function formOf({
  headers,
  bytes,
}: Call): { fields: Record<string, string>; files: Map<string, Omit<SentFile, "to">> } | undefined {
  const boundary = /^multipart\/form-data; ?boundary=(.+)$/.exec(headers["content-type"] ?? "")?.[1];
  if (!boundary) return undefined;
  const form = { fields: {} as Record<string, string>, files: new Map<string, Omit<SentFile, "to">>() };
  for (const part of bytes.toString("latin1").split(`--${boundary}`).slice(1, -1)) {
    const end = part.indexOf("\r\n\r\n");
    const head = Buffer.from(part.slice(0, end), "latin1").toString();
    const data = Buffer.from(part.slice(end + 4, -2), "latin1");
    const [key = "", name] = [/\bname="?([^";\r]+)/, /filename="?([^";\r]+)/].map((each) => each.exec(head)?.[1]);
    if (name) form.files.set(key, { name, data });
    else form.fields[key] = data.toString();
  }
  return form;
}

export async function serve(answer: (call: Call) => Answer | Promise<Answer>): Promise<MockServer> {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const hangUp = new AbortController();
    response.on("close", () => hangUp.abort());
    const { method = "", url: path = "", headers } = request;
    buffer(request)
      .then((bytes) => answer({ method, path, headers, body: bytes.toString(), bytes, signal: hangUp.signal }))
      .catch((error: unknown): Answer => ({ status: 400, body: String(error) }))
      .then(({ status = 200, headers: extra, body = {} }) => {
        response.writeHead(status, { "content-type": "application/json", ...extra });
        response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
      }, response.destroy.bind(response));
  });
  const port = await reservePort();
  const open = (): Promise<unknown> => once(server.listen(port, "127.0.0.1"), "listening");
  await open();
  const close = (): void => server.close().closeAllConnections();
  return {
    url: `http://127.0.0.1:${port}`,
    server,
    close,
    reopen: open,
    [Symbol.dispose]: close,
  };
}
