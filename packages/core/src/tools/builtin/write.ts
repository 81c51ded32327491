import { MusterError, textContent } from "@muster/protocol";
import { MissingPath } from "@muster/sandbox";
import { z } from "zod";
import { offLoop } from "../../kernel/off-loop.ts";
import { inWorkspace } from "../in-workspace.ts";
import type { WorkspaceCall } from "../in-workspace.ts";
import { writeDialect } from "../mend/dialects.ts";
import { encodingParameter } from "./read.ts";
import { rewrite } from "./rewrite.ts";

const ON_LOOP_CHARS = 256 * 1024;

const parameters = z.strictObject({
  /** As for `read`. */
  path: z.string().min(1),
  /** The whole text. */
  content: z.string(),
  /** The encoding to write in. Text that it cannot hold is refused. Default: the file's own, or UTF-8. */
  encoding: encodingParameter,
});

/** The file that is there now, or its first whole lines if it is large. If there is none, the names that look like its. */
async function lookFirst(
  path: string,
  { sandbox, signal, limits }: WorkspaceCall,
): Promise<{ old: Buffer; near: string }> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of sandbox.read(path, signal)) {
      chunks.push(chunk);
      if ((bytes += chunk.length) <= limits.toolOutputKeptBytes) continue;
      const start = Buffer.concat(chunks);
      return { old: start.subarray(0, start.lastIndexOf("\n") + 1 || bytes), near: "" };
    }
  } catch (error) {
    // Whether the path can be written is for the write to say.
    if (!(error instanceof MusterError) || error.type === "unavailable") throw error;
    return { old: Buffer.alloc(0), near: error instanceof MissingPath ? error.near : "" };
  }
  return { old: Buffer.concat(chunks), near: "" };
}

/**
 * `write` and `edit` replace a file atomically. They keep its mode, its owner and the symbolic links to it, but not
 * extended attributes or ACLs. The file is written in place if it has hard links, has an owner that the gateway cannot
 * set, is a mount point, or is in a folder that the gateway cannot write to. One gateway's writes to a file take turns,
 * but commands and other gateways do not wait for them. Both tools refuse files that a host program runs unasked, such
 * as `.git/config`, and may need an approval for prompt files and skills.
 *
 * - A byte order mark and its encoding are kept, unless `encoding` names another.
 * - A file that is not UTF-8 takes only ASCII without an `encoding`. `encoding: "utf-8"` converts it.
 * - CRLF throughout is kept, unless the content has a carriage return or starts with `#!`. A file with mixed endings
 *   gets the content's own, and the result says so if CRLF is gone.
 * - The result says when a new file's name looks like that of another.
 *
 * It also takes `file_path`, `contents` and `file_text`.
 */
export const writeTool = inWorkspace<z.infer<typeof parameters>>({
  name: "write",
  description: "Create or replace a file in the workspace, making folders as needed.",
  parameters,
  groups: ["fs"],
  profiles: ["coding"],
  dialect: writeDialect,
  everyday: true,
  changes: () => true,
  change: ({ path, content, encoding }) => ({
    path,
    text: `Its whole text${encoding ? `, in ${JSON.stringify(encoding)},` : ""} will be:\n${content}`,
  }),
  async execute(params, call) {
    const { path, content } = params;
    const { old, near } = await lookFirst(path, call);
    const { data, notes } = await (content.length > ON_LOOP_CHARS
      ? offLoop(rewrite, [old, params], call.signal)
      : rewrite(old, params));
    call.signal.throwIfAborted();
    await call.sandbox.write(path, Buffer.from(data));
    if (near) notes.push(`It is a new file, beside the similar ${near}.`);
    const text = [`Wrote ${data.length} bytes to ${path}`, ...notes].join("\n");
    return { content: textContent(text), details: { path, bytes: data.length } };
  },
});
