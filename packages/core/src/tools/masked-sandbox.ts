import { setImmediate } from "node:timers/promises";
import { MusterError } from "@muster/protocol";
import type { Sandbox } from "@muster/sandbox";
import type { App } from "../kernel/context.ts";
import { type MaskStream, SECRET_MASKS } from "../kernel/redaction/secret-mask.ts";

/** After this long without output, a command may be waiting at a prompt, which should show whole. */
const PAUSE_MS = 100;
/** How much of a file is worked on before other work gets a turn. It could hold nothing but secrets. */
const SLICE_BYTES = 256 * 1024;
const CUT_LINE = " [... omitted end of long line]";

function strayMask(mask: string, outcome: string): MusterError {
  return new MusterError(
    "tool_error",
    `${mask.replaceAll("\0", "")} stands for a secret that is hidden from you, and is not its value. write and edit keep it in a file that ` +
      `already holds it. Elsewhere, use its environment variable or copy its file with a command. ${outcome}`,
  );
}

/** A command or an outside tool would take a mask for the value, and could store it over the real one. */
export function refuseMasks(params: unknown): void {
  const mask = JSON.stringify(params).match(SECRET_MASKS)?.[0];
  if (mask) throw strayMask(mask, "Nothing was run.");
}

function firstMask(data: Buffer): string | undefined {
  return data.includes("[secret:") || data.includes("[\0")
    ? data.toString("latin1").match(SECRET_MASKS)?.[0]
    : undefined;
}

async function maskFile(stream: MaskStream, data: Buffer): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for (let at = 0; at < data.length; at += SLICE_BYTES) {
    if (at > 0) await setImmediate();
    pieces.push(stream.push(data.subarray(at, at + SLICE_BYTES)));
  }
  return Buffer.concat([...pieces, stream.end()]);
}

async function replaceMasks(data: Buffer, replace: (mask: string) => string): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for (let at = 0; at < data.length;) {
    if (at > 0) await setImmediate();
    // A mask has a bracket only at its start, so a cut before one splits none.
    const next = data.indexOf("[", at + SLICE_BYTES);
    const end = next < 0 ? data.length : next;
    pieces.push(Buffer.from(data.toString("latin1", at, end).replace(SECRET_MASKS, replace), "latin1"));
    at = end;
  }
  return Buffer.concat(pieces);
}

/**
 * A sandbox in which files and output hold masks in place of Muster's secrets, before any tool cuts or decodes them.
 * A mask that is written becomes its secret again, but only in a file that held it: a model cannot move one elsewhere.
 */
export function maskedSandbox(app: App, sandbox: Sandbox): Sandbox {
  const { secrets } = app;
  const update: Sandbox["update"] = (path, maxBytes, change) =>
    sandbox.update(path, maxBytes, async (before) => {
      const covered = new Map<string, string>();
      const after = await change(await maskFile(secrets.stream(covered), before));
      if (!firstMask(after)) return after;
      await replaceMasks(before, (mask) => {
        // The file may spell out a mask itself, which then stands for nothing else.
        if (!covered.has(mask)) covered.set(mask, mask);
        return mask;
      });
      return replaceMasks(after, (mask) => {
        const secret = covered.get(mask);
        if (secret === undefined) throw strayMask(mask, "Nothing was changed.");
        return secret;
      });
    });

  return {
    update,
    checkWrite: (path) => sandbox.checkWrite(path),
    glob: (request) => sandbox.glob(request),

    async exec(request) {
      const streams = { stdout: secrets.stream(), stderr: secrets.stream() };
      const pass = (stream: keyof typeof streams, chunk: Buffer): void => {
        if (chunk.length > 0) request.onOutput(stream, chunk);
      };
      const flush = (how: "pause" | "end"): void => {
        for (const stream of ["stdout", "stderr"] as const) pass(stream, streams[stream][how]());
      };
      using quiet = setTimeout(flush, PAUSE_MS, "pause");
      try {
        return await sandbox.exec({
          ...request,
          onOutput(stream, chunk) {
            quiet.refresh();
            pass(stream, streams[stream].push(chunk));
          },
        });
      } finally {
        flush("end");
      }
    },

    async *read(path, signal) {
      const stream = secrets.stream();
      // One chunk behind, so that a small file still comes whole in the first.
      let last: Buffer = Buffer.alloc(0);
      for await (const chunk of sandbox.read(path, signal)) {
        if (last.length > 0) yield last;
        last = stream.push(chunk);
      }
      last = Buffer.concat([last, stream.end()]);
      if (last.length > 0) yield last;
    },

    async write(path, data) {
      const mask = firstMask(data);
      if (!mask) return sandbox.write(path, data);
      let opened = false;
      await update(path, app.config.current.limits.toolOutputKeptBytes, () => ((opened = true), data)).catch(
        (error: unknown) => {
          const unread = !opened && error instanceof MusterError && error.type === "tool_error";
          throw unread ? strayMask(mask, `Nothing was written: ${error.message}`) : error;
        },
      );
    },

    async *grep(request) {
      for await (const match of sandbox.grep(request)) {
        const note = match.text.endsWith(CUT_LINE) ? CUT_LINE : "";
        const line = Buffer.from(match.text.slice(0, match.text.length - note.length));
        yield { ...match, text: secrets.bytes(line).toString() + note };
      }
    },
  };
}
