import { MusterError, textContent } from "@muster/protocol";
import { z } from "zod";
import { imageContent, imageTypeOf, MAX_IMAGE_BYTES } from "../../kernel/images/fit.ts";
import type { Detailed } from "../../runs/task-report.ts";
import { isPdf, MAX_PDF_BYTES, readDocument } from "../documents/document.ts";
import { inWorkspace, type WorkspaceCall } from "../in-workspace.ts";
import { readDialect } from "../mend/dialects.ts";
import { BINARY, type Encoding, encodingOf, isBinary } from "./encodings.ts";
import { TextPage } from "./text-page.ts";

export const encodingParameter = z.string().max(40).optional();

const PDF_LINES = 2000;

const parameters = z.strictObject({
  /** Relative to the workspace, or absolute and inside it. */
  path: z.string().min(1),
  offset: z.int().min(1).optional().describe("First line, from 1"),
  limit: z.int().min(1).optional().describe("Number of lines"),
  /** For a file with no byte order mark, such as `windows-1252`, `shift_jis` or `utf-16le`. Default: UTF-8. */
  encoding: encodingParameter,
});

/** Takes a file a chunk at a time. `push` says whether it wants more. */
interface Reader {
  push(chunk: Buffer): boolean;
  finish(): Promise<
    Detailed<{ path: string } & ({ mimeType: string; bytes: number } | Omit<ReturnType<TextPage["finish"]>, "text">)>
  >;
}

/** For a file that means nothing in part. */
function wholeReader(
  path: string,
  kind: string,
  most: number,
  finish: (file: Buffer) => ReturnType<Reader["finish"]>,
): Reader {
  const chunks: Buffer[] = [];
  let bytes = 0;
  return {
    push(chunk) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes <= most) return true;
      throw new MusterError("tool_error", `${path} is over the limit of ${most} bytes for ${kind}`);
    },
    finish: () => finish(Buffer.concat(chunks)),
  };
}

function imageReader(path: string, mimeType: string): Reader {
  return wholeReader(path, "an image", MAX_IMAGE_BYTES, async (file) => ({
    content: await imageContent(file),
    details: { path, mimeType, bytes: file.length },
  }));
}

/** Only the pages up to the last wanted line are parsed. */
function pdfReader(
  path: string,
  range: { offset: number; limit: number },
  { ctx, signal, limits }: WorkspaceCall,
): Reader {
  const limit = Math.min(range.limit, PDF_LINES);
  const page = new TextPage(range.offset, limit, limits.toolOutputModelBytes);
  return wholeReader(path, "a PDF", MAX_PDF_BYTES, async (bytes) => {
    const pdf = await readDocument({ name: path, kind: "pdf", bytes, enough: { lines: range.offset + limit } }, signal);
    page.push(Buffer.from(ctx.app.secrets.text(pdf.text)));
    return pageOf(path, page);
  });
}

function pageOf(path: string, page: TextPage): Awaited<ReturnType<Reader["finish"]>> {
  const { text, ...position } = page.finish();
  return { content: textContent(text), details: { path, ...position } };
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
    finish: async () => pageOf(path, page),
  };
}

async function readerFor(path: string, start: Buffer, page: TextPage, named: string | undefined): Promise<Reader> {
  const mimeType = imageTypeOf(start);
  if (mimeType) return imageReader(path, mimeType);
  const encoding = await encodingOf(start, named);
  if (!isBinary(start, encoding)) return textReader(path, page, encoding);
  throw new MusterError("tool_error", `${path} is ${BINARY}; read takes text, images and PDFs`);
}

/**
 * Text comes back with no line numbers and no byte order mark. A page also ends at `limits.toolOutputModelBytes`, with
 * a note that gives the next offset, and a single line longer than that is cut. An image of up to 20 MB, known by its
 * content, comes back as an image. A PDF of up to 32 MB gives its text, page by page. Any other file with a NUL byte
 * near its start is refused, unless it has a byte order mark or an `encoding`.
 *
 * A file's encoding is the one in its byte order mark (UTF-8, UTF-16 or UTF-32), else the call's, else UTF-8. It is
 * never guessed. If the file is not UTF-8 after all, the result says so and shows U+FFFD for the bad bytes.
 *
 * Every file tool, and `workdir` of `bash`, reads a path in this way:
 *
 * - Symbolic links are resolved first. A path that ends up outside the workspace fails with `forbidden` and the rule
 *   `workspace`. So do the gateway's own key, secret, database and config files, even inside it. A missing file, a
 *   folder, a FIFO or a device is a `tool_error`.
 * - `~/a` is in the commands' home folder, which as a rule is outside the workspace. `file:///…` is the path in the
 *   URL, and `a.txt/` is that file.
 * - `@src/a` is `src/a`, if the workspace has `src` and no `@src`. A new file must be named without this doubt.
 * - `/workspace/a` is in the workspace, unless the host has a `/workspace`. A sandbox takes the host's path too.
 * - If a missing path differs from a real one only by case, whitespace, accents, invisible characters, the shape of
 *   quotes or dashes, or quoting, the error names the real one. It is not opened in its place.
 *
 * It also takes `file_path`, `absolute_path`, `start_line`, `end_line`, `view_range` and `offset: 0`.
 */
export const readTool = inWorkspace<z.infer<typeof parameters>>({
  name: "read",
  description: "Read a text file, image or PDF in the workspace. Long files come a page at a time.",
  parameters,
  groups: ["fs"],
  profiles: ["coding"],
  aliases: ["file_read"],
  dialect: readDialect,
  everyday: true,
  changes: () => false,
  parallel: true,
  async execute({ path, offset = 1, limit = Infinity, encoding }, call) {
    const { sandbox, signal, limits } = call;
    const page = new TextPage(offset, limit, limits.toolOutputModelBytes);
    let reader: Reader | undefined;
    for await (const chunk of sandbox.read(path, signal)) {
      reader ??= isPdf(chunk) ? pdfReader(path, { offset, limit }, call) : await readerFor(path, chunk, page, encoding);
      if (!reader.push(chunk)) break;
    }
    return (reader ?? (await readerFor(path, Buffer.alloc(0), page, encoding))).finish();
  },
});
