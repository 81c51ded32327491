import { once } from "node:events";
import { EXIT } from "./failure.ts";
import { oneLine, safeJson, safeText, splitUnfinished, visibly } from "./safe-text.ts";

type StreamName = "stdout" | "stderr";

const held = { stdout: "", stderr: "" };
/** The stream whose last line on the terminal is not ended yet. */
let midLine: StreamName | null = null;
const coloured = new Set<StreamName>();

function put(name: StreamName, text: string): void {
  const stream = process[name];
  const safe = safeText(text, stream.isTTY);
  if (!safe) return;
  if (stream.listenerCount("error") === 0) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code === "EPIPE") process.exit(EXIT.brokenPipe);
      throw error;
    });
  }
  if (safe.includes("\x1b")) coloured.add(name);
  if (stream.isTTY || name === "stderr") midLine = safe.endsWith("\n") ? null : name;
  stream.write(safe);
}

/** A piece of streamed text. All that the CLI prints goes through here. */
export function write(name: StreamName, text: string): void {
  const [ready, rest] = splitUnfinished(held[name] + text);
  held[name] = rest;
  put(name, ready);
}

/** Ends streamed text, so that its colours and its last line do not run into what follows. */
export function settle(): void {
  for (const name of ["stdout", "stderr"] as const) {
    put(name, held[name]);
    held[name] = "";
    if (coloured.delete(name)) process[name].write("\x1b[0m");
  }
  if (midLine && process[midLine].isTTY) put(midLine, "\n");
}

export function print(text: string): void {
  write("stdout", `${text}\n`);
  settle();
}

export function printJson(value: unknown): void {
  print(safeJson(value, 2));
}

/** Exact, as `printJson` is. It waits for a slow reader, so that the text does not gather in memory. */
export async function writeJsonLines(pieces: AsyncIterable<string>): Promise<void> {
  for await (const piece of pieces) {
    write("stdout", piece.split("\n").map(visibly).join("\n"));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

/** One line for the person, on stderr, so that stdout holds only the result. */
export function note(text: string): void {
  settle();
  put("stderr", `${midLine ? "\n" : ""}${oneLine(text)}\n`);
}
