// Carries one request that the proxy can read: secrets go into it, and are masked in its answer.
import { once } from "node:events";
import http, { type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import zlib from "node:zlib";
import { targetOf } from "../../kernel/network.ts";
import type { MaskStream } from "../../kernel/redaction/secret-mask.ts";
import { PLACEHOLDERS } from "../../secrets/placeholders.ts";
import { whyNotSent } from "../../secrets/store.ts";
import { NotConnected, type Pass } from "./pass.ts";

const HOP_BY_HOP = /^(?:connection|keep-alive|proxy-.*|te|trailer|upgrade|expect|http2-settings)$/;
const DECODERS = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
  ["zstd", zlib.createZstdDecompress],
]);

/** A connection is reused only by the command that opened it. */
const agentsOf = new WeakMap<Pass, { "http:": http.Agent; "https:": https.Agent }>();

function agentFor(pass: Pass, { protocol }: URL): http.Agent {
  let agents = agentsOf.get(pass);
  if (!agents) {
    const options = { keepAlive: true, timeout: 4000, maxTotalSockets: 256 };
    const made = { "http:": new http.Agent(options), "https:": new https.Agent(options) };
    pass.signal.addEventListener("abort", () => Object.values(made).forEach((agent) => agent.destroy()));
    agentsOf.set(pass, (agents = made));
  }
  return agents[protocol === "https:" ? "https:" : "http:"];
}

function mapHeaders(message: IncomingMessage, change: (value: string, name: string) => string): OutgoingHttpHeaders {
  const kept = Object.entries(message.headersDistinct).filter(([name]) => !HOP_BY_HOP.test(name));
  return Object.fromEntries(kept.map(([name, values = []]) => [name, values.map((value) => change(value, name))]));
}

/** The request as it will be sent, and the secrets that it now holds. One that may not go there stays a placeholder. */
function withSecrets(
  pass: Pass,
  request: IncomingMessage,
  origin: URL,
  path: string,
): { path: string; headers: OutgoingHttpHeaders; sent: Set<string> } {
  const { secrets } = pass;
  const sent = new Set<string>();
  const { host = origin.host } = request.headers;
  // A server that hosts many sites goes by this header, and would hand the value to another's.
  const elsewhere = URL.parse(`${origin.protocol}//${host}`)?.href !== origin.href;

  function fill(text: string, encode: (value: string) => string): string {
    return text.replace(PLACEHOLDERS, (placeholder, name: string) => {
      const secret = secrets.find((each) => each.name === name);
      const why = secret ? whyNotSent(secret, origin) : `This work has no secret ${name}.`;
      if (secret && !why && !elsewhere) {
        sent.add(name);
        return encode(secret.value);
      }
      pass.note(
        `${why ?? `The Host header names another host than ${origin.host}.`} Its placeholder was sent instead.`,
      );
      return placeholder;
    });
  }
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  const headers = mapHeaders(request, (value, name) => {
    const [, scheme, encoded] = (name === "authorization" && /^(Basic +)([\w+/=]+)$/i.exec(value)) || [];
    if (!encoded) return fill(value, asBytes);
    const plain = Buffer.from(encoded, "base64").toString("latin1");
    const filled = fill(plain, asBytes);
    return filled === plain ? value : scheme + Buffer.from(filled, "latin1").toString("base64");
  });
  return { path: fill(path, encodeURIComponent), headers: { ...headers, host }, sent };
}

function codingsIn(...headers: (string | undefined)[]): string[] {
  const names = headers.flatMap((header) => header?.toLowerCase().split(",") ?? []).map((name) => name.trim());
  return names.filter((name) => name && name !== "identity" && name !== "chunked");
}

function masking(mask: MaskStream): Transform {
  return new Transform({
    transform: (chunk: Buffer, _encoding, done) => done(null, mask.push(chunk)),
    flush: (done) => done(null, mask.end()),
  });
}

/** The body is passed on decoded, and without a length, since a mask is not as long as what it covers. */
async function passMasked(pass: Pass, answer: IncomingMessage, response: ServerResponse): Promise<void> {
  const { secrets } = pass.app;
  const { statusCode = 502, statusMessage = "", headers: given } = answer;
  // Header names arrive in lower case, in which the mask would not know a secret.
  const echoed = answer.rawHeaders.filter((name, index) => index % 2 === 0 && secrets.text(name) !== name);
  const headers = mapHeaders(answer, (value) => secrets.text(value));
  for (const name of echoed) delete headers[name.toLowerCase()];
  const empty = response.req.method === "HEAD" || [204, 304].includes(statusCode) || given["content-length"] === "0";
  const codings = empty ? [] : codingsIn(given["content-encoding"], given["transfer-encoding"]);
  const decoders = codings.toReversed().map((coding) => {
    const decoder = DECODERS.get(coding);
    if (decoder) return decoder();
    throw new NotConnected(502, "The answer is in an encoding in which Muster cannot mask secrets.");
  });
  if (!empty) for (const name of ["content-length", "content-encoding", "transfer-encoding"]) delete headers[name];
  response.writeHead(statusCode, secrets.text(statusMessage), headers).flushHeaders();
  await pipeline([answer, ...decoders, masking(secrets.stream()), response]);
}

/** `origin` is where the connection goes, whatever the request says. Throws `NotConnected` before any answer. */
export async function forward(
  pass: Pass,
  origin: URL,
  written: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const target = await pass.admit(targetOf(origin));
  if (request.socket.destroyed) return;
  const masks = pass.hasSecretsFor(target);
  const { path, headers, sent } = withSecrets(pass, request, origin, written);
  if (masks) headers["accept-encoding"] = request.headers["accept-encoding"]?.includes("gzip") ? "gzip" : "identity";

  let answer: IncomingMessage;
  try {
    const upstream = (origin.protocol === "https:" ? https : http).request({
      host: target.host,
      port: target.port,
      lookup: target.lookup,
      // Node would otherwise check the certificate against the Host header.
      servername: isIP(target.host) ? "" : target.host,
      rejectUnauthorized: true,
      agent: agentFor(pass, origin),
      method: request.method,
      path,
      headers,
    });
    response.once("close", () => upstream.destroy());
    request.pipe(upstream.on("error", () => {}));
    // These are written before any answer, which may never come.
    upstream.once("socket", (socket) => {
      const record = (): void => {
        if (!upstream.reusedSocket) pass.connected(target);
        for (const name of sent) pass.sent(name, target);
      };
      // A tunnel through a company's proxy is connected by the time that it is handed over.
      if (upstream.reusedSocket || (origin.protocol === "http:" && !socket.connecting)) record();
      else socket.once(origin.protocol === "https:" ? "secureConnect" : "connect", record);
    });
    [answer] = (await once(upstream, "response")) as [IncomingMessage];
  } catch (error) {
    if (request.socket.destroyed) return;
    throw pass.failed(target, error);
  }
  if (masks) return passMasked(pass, answer, response);
  const unchanged = mapHeaders(answer, (value) => value);
  response.writeHead(answer.statusCode ?? 502, answer.statusMessage, unchanged).flushHeaders();
  await pipeline(answer, response);
}
