import { type IncomingHttpHeaders, type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { RequestBodies } from "./request-body.ts";

/** What the SDKs need to send. They also add headers from the process's environment, meant for their own maker. */
const SDK_HEADERS = [
  "content-type",
  "accept",
  "anthropic-version",
  "anthropic-beta",
  "session-id",
  "x-session-id",
  "x-session-affinity",
  "x-client-request-id",
];
const TAIL_BYTES = 16_384;
/** The most that may come between two pieces of a reply. An SDK holds a line or an error's body until it ends. */
const MAX_GAP_BYTES = 16 * 1024 * 1024;
/** A line of a stream that is not just there to keep the connection open. */
const MEANINGFUL_LINE = /^(?!:|event: ?ping|data: ?\{"type": ?"ping")\S/m;

/** One request to a provider, and what became of it on the wire, which the SDKs each report in their own way. */
export class Exchange implements Disposable {
  status: number | undefined;
  headers: IncomingHttpHeaders = {};
  /** The connection failed or broke. */
  fault: NodeJS.ErrnoException | undefined;
  /** The whole request has been sent. */
  sent = false;
  /** Set if the request was ended because no more of the reply came for this long. */
  silentMs: number | undefined;
  /** The request was ended because the server sent too much. */
  flooded = false;
  readonly #ownHeaders: Record<string, string>;
  readonly #bodies: RequestBodies;
  readonly #silenceMs: number;
  readonly #startMs: number;
  readonly #lastChunks: Buffer[] = [];
  #lastBytes = 0;
  #gapBytes = 0;
  /** Headers and keep-alives prove little, since proxies send them at once. */
  #began = false;
  #timer: NodeJS.Timeout | undefined;
  #end = (): void => {};

  constructor(ownHeaders: Record<string, string>, silenceMs: number, startMs: number, bodies = new RequestBodies()) {
    this.#bodies = bodies;
    this.#ownHeaders = ownHeaders;
    this.#silenceMs = silenceMs;
    this.#startMs = startMs;
  }

  /**
   * Stands in for the global `fetch`, which takes more CPU, gives up after five silent minutes whatever the setting,
   * and follows a redirect to another host with the key still in its header.
   */
  readonly fetch: typeof fetch = (input, init = {}) =>
    new Promise((resolve, reject) => {
      const url = new URL(input as string);
      const given = init.headers instanceof Headers ? init.headers : new Headers(init.headers);
      const headers: Record<string, string> = { "user-agent": "muster" };
      for (const name of SDK_HEADERS) {
        const value = given.get(name);
        if (value !== null) headers[name] = value;
      }
      const pieces = init.body ? this.#bodies.pieces(init.body as string) : [];
      if (init.body) headers["content-length"] = String(pieces.reduce((sum, { length }) => sum + length, 0));
      const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
        method: init.method,
        headers: { ...headers, ...this.#ownHeaders },
        signal: init.signal ?? undefined,
      });
      this.#end = () => request.destroy();
      this.#allowSilence(this.#startMs);
      request.on("finish", () => (this.sent = true));
      request.on("error", (error) => reject((this.fault = error)));
      request.on("response", (response) => {
        this.status = response.statusCode;
        this.headers = response.headers;
        try {
          const contentType = response.headers["content-type"] ?? "";
          const body = this.#bodyOf(response);
          resolve(new Response(body, { status: response.statusCode, headers: { "content-type": contentType } }));
        } catch (error) {
          // A status that cannot have a body, or is not a status at all.
          request.destroy();
          reject(error);
        }
      });
      for (const piece of pieces) request.write(piece);
      request.end();
    });

  /** The end of the body: all of a usual error, and a stream's last events. */
  get tail(): string {
    return Buffer.concat(this.#lastChunks).subarray(-TAIL_BYTES).toString();
  }

  /** More of the reply has come. Only this, and not any byte, ends a silence. */
  noteProgress(): void {
    this.#gapBytes = 0;
    this.#timer?.refresh();
  }

  endFlood(): void {
    this.flooded = true;
    this.#end();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }

  #allowSilence(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.silentMs = ms;
      this.#end();
    }, ms);
  }

  /** With no back-pressure: the reader parses each chunk as it comes, and keeps the whole reply anyway. */
  #bodyOf(response: IncomingMessage): ReadableStream<Uint8Array> {
    let cancelled = false;
    return new ReadableStream({
      start: (controller) => {
        response.on("data", (chunk: Buffer) => {
          this.#noteChunk(chunk);
          if (!cancelled && !this.flooded) controller.enqueue(chunk);
        });
        response.on("end", () => cancelled || controller.close());
        response.on("error", (error) => {
          if (!cancelled) controller.error((this.fault = error));
        });
      },
      cancel(): void {
        cancelled = true;
        // A finished response has handed its connection back for the next request.
        if (!response.complete) response.destroy();
      },
    });
  }

  #noteChunk(chunk: Buffer): void {
    const chunks = this.#lastChunks;
    chunks.push(chunk);
    this.#lastBytes += chunk.length;
    while (chunks[0] && this.#lastBytes - chunks[0].length >= TAIL_BYTES)
      this.#lastBytes -= chunks.shift()?.length ?? 0;
    if ((this.#gapBytes += chunk.length) > MAX_GAP_BYTES) this.endFlood();
    if (this.#began || !MEANINGFUL_LINE.test(chunk.toString("latin1"))) return;
    this.#began = true;
    this.#allowSilence(this.#silenceMs);
  }
}
