import { execFile } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** Linux's flag for a descriptor that holds on to a file without opening it. Node does not export it. */
export const O_PATH = 0o10000000;
const BATCH = 16;

/** Nameless FIFOs with neither end open. */
const idle: number[] = [];
let refill: Promise<void> | undefined;

export interface OutputPipe {
  reader: Socket;
  /** The caller closes this descriptor once the child has it. */
  writer: number;
}

async function makeFifos(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "muster-pipes-"));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => join(folder, String(index)));
    await promisify(execFile)("mkfifo", paths, { env: { PATH: `${process.env.PATH}:/usr/bin:/bin` } });
    for (const path of paths) idle.push(openSync(path, O_PATH));
  } finally {
    await rm(folder, { recursive: true });
  }
}

/**
 * Node gives a child sockets for its output, and on Linux `> /dev/stderr` fails on a socket. Node cannot make a true
 * pipe, so FIFOs are made in batches and reused.
 */
export async function openOutputPipe(): Promise<OutputPipe> {
  let fifo: number | undefined;
  while ((fifo = idle.pop()) === undefined) await (refill ??= makeFifos().finally(() => (refill = undefined)));
  const path = `/proc/self/fd/${fifo}`;
  const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  // Short of the end, a stray process may still hold it, and would write into another command's output.
  reader.on("close", () => (reader.readableEnded && idle.length < 4 * BATCH ? idle.push(fifo) : closeSync(fifo)));
  try {
    return { reader, writer: openSync(path, constants.O_WRONLY) };
  } catch (error) {
    reader.destroy();
    throw error;
  }
}
