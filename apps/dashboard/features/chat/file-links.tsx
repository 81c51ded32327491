import type { ChatFile } from "@muster/protocol";
import { Download, FileText } from "lucide-react";
import type { ReactNode } from "react";
import * as z from "zod";
import { formatBytes } from "../../ui/format.ts";
import { useMay } from "../gateway/api.ts";

const CHIP = "flex h-8 items-center gap-1.5 rounded-lg border bg-raised px-2.5 text-sm";

const sent = z.object({ files: z.array(z.object({ fileId: z.string(), name: z.string(), bytes: z.number() })) });

/** The files that a call of `message` has sent. */
export function filesSentBy(tool: string, details: unknown): ChatFile[] {
  return (tool === "message" && sent.safeParse(details).data?.files) || [];
}

/** A file has no redacted view, so a viewer sees only its name and size. */
export function FileLinks({ files }: { files: ChatFile[] }): ReactNode {
  const mayOpen = useMay("start");
  if (files.length === 0) return null;
  return (
    <ul aria-label="Files" className="flex flex-wrap gap-1.5 whitespace-nowrap">
      {files.map(({ fileId, name, bytes }, index) => {
        const label = (
          <>
            <span className="truncate">{name}</span>
            <span className="text-xs text-muted">{formatBytes(bytes)}</span>
          </>
        );
        return (
          <li key={index} className="min-w-0">
            {mayOpen ? (
              <a
                href={`/v1/files/${encodeURIComponent(fileId)}`}
                download
                aria-label={`Download ${name}`}
                className={`${CHIP} hover:bg-sunken`}
              >
                <Download className="text-muted" />
                {label}
              </a>
            ) : (
              <span className={CHIP}>
                <FileText className="text-muted" />
                {label}
              </span>
            )}
          </li>
        );
      })}
    </ul>
  );
}
