/** A file as its service describes it. */
export interface Attachment {
  name: string;
  mimeType: string | undefined;
  bytes: number | undefined;
  /** The largest file that the service lets a bot download, if it has such a limit. */
  mostBytes?: number;
  open(signal: AbortSignal): Promise<Response>;
}

/** Reaches only the service's own file host or its API's, and follows no redirect. */
export async function fetchFile(url: string, origins: string[], init: RequestInit): Promise<Response> {
  if (!origins.some((each) => new URL(each).origin === new URL(url).origin)) throw new Error("Not the service's host");
  return fetch(url, { ...init, redirect: "error" });
}
