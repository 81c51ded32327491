import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fastifyStatic } from "@fastify/static";
import { MusterError } from "@muster/protocol";
import type { FastifyInstance } from "fastify";

const INLINE_SCRIPT = /<script(?![^>]*\ssrc=)[^>]*>([^]*?)<\/script>/g;

/** Serves the static export. `/tasks` is `tasks.html`, under a policy that lets only its own scripts run. */
export async function serveDashboard(server: FastifyInstance, root: string): Promise<void> {
  await server.register(fastifyStatic, { root, serve: false, preCompressed: true, suppressWarning: true });
  server.get<{ Params: { "*": string } }>("/*", { config: { open: true } }, async (request, reply) => {
    const path = request.params["*"];
    const page = /^([\w-]*)(?:\/|\.html)?$/.exec(path)?.[1];
    if (page === undefined) {
      if (path.endsWith(".html") || !path.includes(".")) return reply.callNotFound();
      return reply.sendFile(path, path.startsWith("_next/static/") ? { maxAge: "1y", immutable: true } : {});
    }
    const read = (name: string): Promise<string | null> =>
      readFile(join(root, `${name}.html`), "utf8").catch(() => null);
    const found = await read(page || "index");
    const html = found ?? (await read("404"));
    if (html === null)
      throw new MusterError("not_found", "The dashboard is not built. Start the gateway with `npm start`.");
    return reply
      .code(found === null ? 404 : 200)
      .type("text/html; charset=utf-8")
      .header("content-security-policy", policyFor(html))
      .header("referrer-policy", "same-origin")
      .header("cross-origin-opener-policy", "same-origin")
      .send(html);
  });
}

function policyFor(html: string): string {
  const hashes = Array.from(
    html.matchAll(INLINE_SCRIPT),
    ([, script = ""]) => `'sha256-${hash("sha256", script, "base64")}'`,
  );
  return [
    "default-src 'self'",
    `script-src 'self' ${hashes.join(" ")}`,
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join("; ");
}
