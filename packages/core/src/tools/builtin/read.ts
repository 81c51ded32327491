import { MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import { imageContent, imageTypeOf, MAX_IMAGE_BYTES } from "../../kernel/images/fit.ts";
import type { Detailed } from "../../runs/task-report.ts";
import { inWorkspace } from "../in-workspace.ts";
import { TextPage } from "./text-page.ts";

const parameters = z.strictObject({
  path: z.string().min(1),
  offset: z.int().min(1).optional().describe("First line, from 1"),
  limit: z.int().min(1).optional().describe("Number of lines"),
});

/** Takes a file a chunk at a time. `push` says whether it wants more. */
interface Reader {
  push(chunk: Buffer): boolean;
  finish(): Promise<
    Detailed<{ path: string } & ({ mimeType: string; bytes: number } | Omit<ReturnType<TextPage["finish"]>, "text">)>
  >;
}

function imageReader(path: string, mimeType: string): Reader {
  const chunks: Buffer[] = [];
  let bytes = 0;
  return {
    push(chunk) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes <= MAX_IMAGE_BYTES) return true;
      throw new MusterError("tool_error", `${path} is over the limit of ${MAX_IMAGE_BYTES} bytes for an image`);
    },
    finish: async () => ({
      content: await imageContent(Buffer.concat(chunks)),
      details: { path, mimeType, bytes },
    }),
  };
}

function textReader(path: string, page: TextPage): Reader {
  return {
    push: (chunk) => page.push(chunk),
    async finish() {
      const { text, ...position } = page.finish();
      return { content: textContent(text), details: { path, ...position } };
    },
  };
}

function imageReaderFor(path: string, start: Buffer): Reader | undefined {
  const hex = start.toString("hex", 0, 12);
  const mimeType = imageTypeOf(start);
  if (mimeType) return imageReader(path, mimeType);
  if (!start.includes(0)) return undefined;
  const kind = /^(fffe|feff)/.test(hex) ? "UTF-16 text" : "a binary file";
  throw new MusterError("tool_error", `${path} is ${kind}; read takes UTF-8 text and images`);
}

export const readTool = inWorkspace<z.infer<typeof parameters>>({
  name: "read",
  description: "Read a text file or an image in the workspace. Long files come a page at a time.",
  parameters,
  changes: () => false,
  async execute({ path, offset = 1, limit = Infinity }, { sandbox, signal, limits }) {
    const text = textReader(path, new TextPage(offset, limit, limits.toolOutputModelBytes));
    let reader: Reader | undefined;
    for await (const chunk of sandbox.read(path, signal)) {
      reader ??= imageReaderFor(path, chunk) ?? text;
      if (!reader.push(chunk)) break;
    }
    return (reader ?? text).finish();
  },
});
