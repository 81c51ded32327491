import type { TaskFile, Upload } from "@muster/protocol";
import { type CallOptions, type Link, retrying } from "./link.ts";

/** In Node, `fs.openAsBlob(path)` gives a Blob that is read only as it is sent. */
export type FileData = Blob | Uint8Array | string;

async function request(link: Link, path: string, init: RequestInit): Promise<Response> {
  const response = await link.fetch(path, init);
  if (response.ok) return response;
  const body = (await response.json().catch(() => null)) as { error?: unknown } | null;
  const byProxy = { type: "too_large", message: "A proxy before the gateway refused the file as too large." };
  // In the shape that `errorOf` reads.
  const data = body?.error ?? (response.status === 413 ? byProxy : undefined);
  throw Object.assign(new Error(`HTTP ${response.status}`), { data });
}

export function upload(link: Link, data: FileData, options: CallOptions = {}): Promise<Upload> {
  const headers = { "content-type": "application/octet-stream" };
  return retrying(link, options, async ({ signal }) => {
    // A request that may be redirected keeps a copy of all that it has sent.
    const init = { method: "POST", headers, body: data, signal, redirect: "error", window: null } as RequestInit;
    return (await request(link, "/v1/files", init)).json() as Promise<Upload>;
  });
}

export function download(link: Link, file: Pick<TaskFile, "url">, options: CallOptions = {}): Promise<Response> {
  return retrying(link, options, ({ signal }) => request(link, file.url, { signal }));
}
