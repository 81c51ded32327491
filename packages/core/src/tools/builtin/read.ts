import { MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import { imageContent, imageTypeOf, MAX_IMAGE_BYTES } from "../../kernel/images/fit.ts";
import type { Detailed } from "../../runs/task-report.ts";
import { inWorkspace } from "../in-workspace.ts";
import { readDialect } from "../mend/dialects.ts";
import { BINARY, type Encoding, encodingOf, isBinary } from "./encodings.ts";
import { TextPage } from "./text-page.ts";

export const encodingParameter = z.string().max(40).optional();

const parameters = z.strictObject({
  path: z.string().min(1),
  offset: z.int().min(1).optional().describe("First line, from 1"),
  limit: z.int().min(1).optional().describe("Number of lines"),
  encoding: encodingParameter,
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

function textReader(path: string, page: TextPage, { mark, transcoder }: Encoding): Reader {
  const toUtf8 = transcoder();
  let skip = mark.length;
  return {
    push(chunk) {
      const bytes = chunk.subarray(skip);
      skip = 0;
      return page.push(toUtf8(bytes));
    },
    async finish() {
      const { text, ...position } = page.finish();
      return { content: textContent(text), details: { path, ...position } };
    },
  };
}

async function readerFor(path: string, start: Buffer, page: TextPage, named: string | undefined): Promise<Reader> {
  const mimeType = imageTypeOf(start);
  if (mimeType) return imageReader(path, mimeType);
  const encoding = await encodingOf(start, named);
  if (!isBinary(start, encoding)) return textReader(path, page, encoding);
  throw new MusterError("tool_error", `${path} is ${BINARY}; read takes text and images`);
}

export const readTool = inWorkspace<z.infer<typeof parameters>>({
  name: "read",
  description: "Read a text file or an image in the workspace. Long files come a page at a time.",
  parameters,
  groups: ["fs"],
  profiles: ["coding"],
  aliases: ["file_read"],
  dialect: readDialect,
  changes: () => false,
  async execute({ path, offset = 1, limit = Infinity, encoding }, { sandbox, signal, limits }) {
    const page = new TextPage(offset, limit, limits.toolOutputModelBytes);
    let reader: Reader | undefined;
    for await (const chunk of sandbox.read(path, signal)) {
      reader ??= await readerFor(path, chunk, page, encoding);
      if (!reader.push(chunk)) break;
    }
    return (reader ?? (await readerFor(path, Buffer.alloc(0), page, encoding))).finish();
  },
});
