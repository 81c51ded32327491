import type { Readable } from "node:stream";

export interface ExecRequest {
  /** A bash script, or a program and its arguments, which no shell interprets. A missing program is a `tool_error`. */
  command: string | string[];
  workdir: string;
  /** Added to the driver's own clean environment. */
  env: Record<string, string>;
  timeoutMs: number;
  signal: AbortSignal;
  /** Without it, the command's input is empty. */
  stdin?: Readable;
  /** Called once nothing can keep the command from starting. */
  onStart?(): void;
  onOutput(stream: "stdout" | "stderr", chunk: Buffer): void;
}

export interface ExecResult {
  /** 128 plus the signal's number if one ended the shell, and null after a timeout. */
  exitCode: number | null;
  timedOut: boolean;
}

export interface SearchRequest {
  pattern: string;
  path: string;
  signal: AbortSignal;
}

export interface GrepRequest extends SearchRequest {
  /** Only files that match this. */
  glob?: string | undefined;
  /** How many lines to add before and after each match. */
  context?: number | undefined;
}

export interface LineMatch {
  path: string;
  line: number;
  /** The line or, if it is over 2,000 characters long, its start. */
  text: string;
  /** It is only near a match. */
  context?: true;
}

/**
 * Where commands and file operations run. `absolutePath` says what a path means. One that leads outside the workspace
 * fails with `forbidden`, and any other failure that the caller can mend is a `tool_error`, such as `MissingPath`.
 */
export interface Sandbox {
  /** After a timeout or an abort it settles once the process tree is dead; an abort rejects with the signal's reason. */
  exec(request: ExecRequest): Promise<ExecResult>;
  /** A regular file's bytes. The first chunk holds enough to tell its format: 8 KB or more, or else the whole file. */
  read(path: string, signal: AbortSignal): AsyncIterable<Buffer>;
  /** Creates or replaces a file, and any missing folders. An existing file keeps its mode, owner and links. */
  write(path: string, data: Buffer): Promise<void>;
  /** Fails as `write` would for this path, and writes nothing. */
  checkWrite(path: string): Promise<void>;
  /** As `write`, with no other write between reading the file and replacing it. If `change` throws, nothing is written. */
  update(path: string, maxBytes: number, change: (data: Buffer) => Buffer | Promise<Buffer>): Promise<void>;
  /** Files, in order and relative to the workspace. Leaving the loop ends the search. */
  glob(request: SearchRequest): AsyncIterable<string>;
  /** Lines that match a regular expression, likewise. */
  grep(request: GrepRequest): AsyncIterable<LineMatch>;
}
