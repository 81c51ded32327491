import { stripVTControlCharacters } from "node:util";
import { ProgramFault } from "./types.ts";

const MAX_LINE_BYTES = 8 * 1024 * 1024;
const NEWLINE = 10;

/** Null for a line that was not meant as a message, such as a banner or a log. One that was meant as one is a fault. */
function parseLine(line: string): object | null {
  if (!line.startsWith("{")) return null;
  try {
    const message = JSON.parse(line) as { jsonrpc?: unknown };
    if (message.jsonrpc === "2.0") return message;
    if (!("jsonrpc" in message) && !("id" in message && "result" in message)) return null;
  } catch {
    if (!/^\{\s*"jsonrpc"/.test(line)) return null;
  }
  throw new ProgramFault(`wrote a line to stdout that is not a JSON-RPC 2.0 message: ${line.slice(0, 200)}`);
}

/** One message a line. Nothing is read ahead of the consumer, so a flood waits in the program's pipe. */
export async function* jsonLines(
  output: AsyncIterable<Buffer>,
  onOther?: (line: string) => void,
): AsyncGenerator<object> {
  let parts: Buffer[] = [];
  let size = 0;
  function* endLine(): Generator<object> {
    const written = Buffer.concat(parts).toString().trim();
    // A shell's profile may set the terminal's title, with no line break after it.
    const line = written.startsWith("\u001b") ? stripVTControlCharacters(written).trim() : written;
    parts = [];
    size = 0;
    const message = parseLine(line);
    if (message) yield message;
    else if (line) onOther?.(line);
  }

  for await (const chunk of output) {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      size += end - start;
      if (size > MAX_LINE_BYTES) throw new ProgramFault(`wrote a line over the limit of ${MAX_LINE_BYTES} bytes`);
      parts.push(chunk.subarray(start, end));
      if (newline >= 0) yield* endLine();
      start = end + 1;
    }
  }
  yield* endLine();
}
