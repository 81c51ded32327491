import { StringDecoder } from "node:string_decoder";
import { OutputBuffer } from "@muster/sandbox";
import type { WorkspaceCall } from "../in-workspace.ts";
import { PlainTextStream } from "./terminal-text.ts";

type Stream = "stdout" | "stderr";

export interface Streams {
  stdout: string;
  stderr: string;
  truncated: boolean;
}

/** Each stream may take half of `total`, and whatever the other leaves. */
function share({ stdout, stderr }: Record<Stream, OutputBuffer>, total: number): Streams {
  const [outBytes, errBytes] = [stdout.textBytes, stderr.textBytes];
  const errShare = Math.min(errBytes, Math.max(Math.floor(total / 2), total - outBytes));
  return {
    stdout: stdout.text(total - errShare),
    stderr: stderr.text(errShare),
    truncated: outBytes + errBytes > total,
  };
}

function forEachStream<T>(make: () => T): Record<Stream, T> {
  return { stdout: make(), stderr: make() };
}

/**
 * Passes a command's output on as text while it runs, and keeps its head and tail: as it came, and as plain text for a
 * model. Codes are taken out before the cut, so that a progress bar cannot crowd out the rest.
 */
export class CommandOutput {
  readonly #keptBytes: number;
  readonly #plainBytes: number;
  readonly #onOutput: WorkspaceCall["onOutput"];
  readonly #kept: Record<Stream, OutputBuffer>;
  readonly #plain: Record<Stream, OutputBuffer>;
  readonly #decoders = forEachStream(() => new StringDecoder());
  readonly #cleaners = forEachStream(() => new PlainTextStream());
  #live = true;
  #seen = 0;

  constructor(
    { toolOutputKeptBytes, toolOutputModelBytes }: WorkspaceCall["limits"],
    onOutput: WorkspaceCall["onOutput"],
  ) {
    this.#keptBytes = toolOutputKeptBytes;
    this.#plainBytes = Math.min(toolOutputKeptBytes, toolOutputModelBytes);
    this.#onOutput = onOutput;
    this.#kept = forEachStream(() => new OutputBuffer(this.#keptBytes));
    this.#plain = forEachStream(() => new OutputBuffer(this.#plainBytes));
  }

  push(stream: Stream, chunk: Buffer): void {
    this.#kept[stream].push(chunk);
    this.#seen += chunk.length;
    if (this.#live && this.#seen > this.#keptBytes) {
      this.#onOutput(stream, "\n[Live output stopped at limits.toolOutputKeptBytes]\n");
      this.#live = false;
    }
    this.#take(stream, this.#decoders[stream].write(chunk));
  }

  end(): void {
    for (const stream of ["stdout", "stderr"] as const) {
      this.#take(stream, this.#decoders[stream].end());
      this.#plain[stream].push(Buffer.from(this.#cleaners[stream].end()));
    }
  }

  kept(): Streams {
    return share(this.#kept, this.#keptBytes);
  }

  /** With `spareBytes` of the model's share left free. */
  plain(spareBytes: number): Streams {
    return share(this.#plain, Math.max(0, this.#plainBytes - spareBytes));
  }

  #take(stream: Stream, text: string): void {
    if (this.#live && text) this.#onOutput(stream, text);
    this.#plain[stream].push(Buffer.from(this.#cleaners[stream].push(text)));
  }
}
