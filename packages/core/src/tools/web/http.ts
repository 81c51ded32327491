import { MusterError } from "@muster/protocol";

/** Stops reading once it has more bytes, as decompressed, than `most` allows for a body that starts so. */
export async function readBody(
  body: AsyncIterable<Uint8Array> | null,
  most: (start: Uint8Array) => number,
): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let [size, limit] = [0, Infinity];
  for await (const chunk of body ?? []) {
    if (chunks.push(chunk) === 1) limit = most(chunk);
    if ((size += chunk.length) > limit) return { bytes: Buffer.concat(chunks, limit), cut: true };
  }
  return { bytes: Buffer.concat(chunks), cut: false };
}

/** Gives `work` so many seconds, and turns the network's failures into a tool's. */
export async function reaching<T>(
  what: string,
  { seconds, signal }: { seconds: number; signal: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const late = AbortSignal.timeout(seconds * 1000);
  try {
    return await work(AbortSignal.any([signal, late]));
  } catch (error) {
    if (signal.aborted || error instanceof MusterError) throw error;
    if (late.aborted) throw new MusterError("tool_error", `${what} did not answer within ${seconds} s.`);
    const { code, message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    throw new MusterError("tool_error", `${what} could not be reached (${message || code}).`);
  }
}
