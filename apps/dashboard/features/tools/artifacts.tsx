import type { Artifact } from "@muster/protocol";
import { type ReactNode, useState } from "react";
import * as z from "zod";
import { useMay } from "../gateway/api.ts";

const withArtifacts = z.object({
  artifacts: z.array(z.object({ id: z.string().regex(/^[\w-]+$/), mimeType: z.string(), bytes: z.number() })),
});

/** Any tool may write `details`, so an id that could name another address is refused. */
export function artifactsIn(details: unknown): Artifact[] {
  return withArtifacts.safeParse(details).data?.artifacts ?? [];
}

export function ArtifactView({ artifact: { id, mimeType } }: { artifact: Artifact }): ReactNode {
  const [failed, setFailed] = useState(false);
  const mayFetch = useMay("invoke");
  const src = `/v1/artifacts/${id}`;
  const media = { src, onError: () => setFailed(true), className: "max-h-96 max-w-full rounded-lg border" };
  if (!mayFetch) return <p className="text-xs text-muted">This {mimeType} is hidden from your role.</p>;
  if (failed) {
    return (
      <p className="text-xs text-muted">
        This {mimeType} cannot be shown. It is gone, or in a format that this browser lacks.
      </p>
    );
  }
  if (mimeType.startsWith("image/")) {
    return (
      <a href={src} target="_blank" className="block w-fit">
        <img alt="Captured by the tool" loading="lazy" {...media} />
      </a>
    );
  }
  const Player = mimeType.startsWith("audio/") ? "audio" : "video";
  return <Player aria-label="Recorded by the tool" controls preload="metadata" {...media} />;
}
