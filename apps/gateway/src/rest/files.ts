import type { IncomingMessage, Server } from "node:http";
import { basename } from "node:path";
import { Readable } from "node:stream";
import { downloadFile, uploadFile } from "@muster/core";
import { byIdInput, imageTypeOf, MusterError, parseInput, uploadSchema } from "@muster/protocol";
import { type Route, route } from "./route.ts";

const STALLED_MS = 60_000;
/** Whatever a browser makes of the bytes, it runs nothing and has no origin. */
const DOWNLOAD_POLICY = "sandbox; default-src 'none'";

const uploading = new WeakSet<object>();

/** A request must arrive within a minute, which an upload on a slow line cannot. It has only to keep moving. */
export function spareUploads(server: Server): void {
  const listeners = server.listeners("clientError");
  server.removeAllListeners("clientError").on("clientError", (error: NodeJS.ErrnoException, socket) => {
    if (error.code === "ERR_HTTP_REQUEST_TIMEOUT" && uploading.has(socket)) return;
    for (const listener of listeners) listener.call(server, error, socket);
  });
}

async function* bodyOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  const { socket } = request;
  using stalled = setTimeout(() => socket.destroy(), STALLED_MS);
  uploading.add(socket);
  try {
    // Left open after a refusal, so that the refusal can be sent.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      stalled.refresh();
      yield chunk as Buffer;
    }
  } catch {
    throw new MusterError("invalid_request", "The upload broke off.");
  } finally {
    uploading.delete(socket);
  }
}

function attachment(name: string): string {
  const encoded = encodeURIComponent(name.toWellFormed()).replaceAll(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  return `attachment; filename="${name.replaceAll(/[^\w .-]/g, "_")}"; filename*=UTF-8''${encoded}`;
}

export const fileRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/files",
    summary: "Upload a file for tasks to take. The body is its bytes",
    takesBytes: true,
    output: uploadSchema,
    async handle(_input, { ctx, headers, raw }, reply) {
      // After a refusal the rest of the body is not worth reading.
      reply.header("connection", "close");
      if (/^multipart\//i.test(headers["content-type"] ?? "") || headers["content-encoding"])
        throw new MusterError("invalid_request", "Send the file's own bytes as the body, as curl --data-binary does.");
      const upload = await uploadFile(ctx, bodyOf(raw), Number(headers["content-length"] ?? 0));
      reply.code(201).removeHeader("connection");
      return upload;
    },
  }),
  route({
    method: "GET",
    path: "/v1/files/:id",
    summary: "A task's file, or an upload of this key",
    produces: ["application/octet-stream", "image/*"],
    async handle(_input, { ctx, params, method }, reply) {
      const { name, bytes, body } = await downloadFile(ctx, parseInput(byIdInput, params));
      reply.type(imageTypeOf(name) ?? "application/octet-stream").headers({
        "content-length": bytes,
        "content-disposition": attachment(basename(name)),
        "content-security-policy": DOWNLOAD_POLICY,
      });
      return reply.send(Readable.from(method === "HEAD" ? [] : body, { objectMode: false }));
    },
  }),
];
