import { DIFF_PATH, imageTypeOf, type TaskFile } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { CodeBlock } from "../../ui/code.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { formatBytes } from "../../ui/format.ts";
import { TEXT_LINK } from "../../ui/link.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useMay } from "../gateway/api.ts";

const SHOWN_BYTES = 200_000;

/** What a task handed back. A file has no redacted view, so a viewer sees only its name and size. */
export function TaskFiles({ files }: { files: TaskFile[] }): ReactNode {
  const mayOpen = useMay("start");
  if (files.length === 0) return null;
  return (
    <Section title="Files">
      <ul className="divide-y rounded-lg border">
        {files.map((file) => {
          const name = (
            <>
              <code className="text-xs wrap-anywhere text-ink">{file.path}</code>
              <span className="ml-1 whitespace-nowrap text-muted">{formatBytes(file.bytes)}</span>
            </>
          );
          return (
            <li key={file.url} className={mayOpen ? "relative px-3 py-2 [&_summary]:mr-20" : "px-3 py-2"}>
              {mayOpen ? (
                <>
                  <Disclosure summary={name}>
                    <Preview file={file} />
                  </Disclosure>
                  <a
                    href={file.url}
                    download
                    aria-label={`Download ${file.path}`}
                    className={`${TEXT_LINK} absolute top-2 right-3`}
                  >
                    Download
                  </a>
                </>
              ) : (
                name
              )}
            </li>
          );
        })}
      </ul>
    </Section>
  );
}

function Preview({ file }: { file: TaskFile }): ReactNode {
  if (!imageTypeOf(file.path)) return <TextPreview file={file} />;
  return <img src={file.url} alt={file.path} className="max-h-96 max-w-full rounded-lg border" />;
}

/** Stops reading at what is shown, however large the file is. */
async function readStart(url: string, signal: AbortSignal): Promise<string> {
  const response = await fetch(url, { signal });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { data: (await response.json()).error });
  const reader = response.body?.getReader();
  const chunks: BlobPart[] = [];
  for (let bytes = 0; reader && bytes < SHOWN_BYTES;) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    bytes += value.length;
  }
  await reader?.cancel();
  return new Blob(chunks).slice(0, SHOWN_BYTES).text();
}

function TextPreview({ file: { path, bytes, url } }: { file: TaskFile }): ReactNode {
  const query = useQuery({
    queryKey: ["file", url],
    queryFn: ({ signal }) => readStart(url, signal),
    staleTime: Infinity,
  });
  return (
    <Loaded query={query}>
      {(text) =>
        text.includes("\0") ? (
          <p className="text-muted">This is not text. Download it to open it.</p>
        ) : (
          <div className="grid gap-2">
            {path === DIFF_PATH ? <Changes patch={text} /> : <CodeBlock label={path} text={text} />}
            {bytes > SHOWN_BYTES && <p className="text-muted">This is its first {formatBytes(SHOWN_BYTES)}.</p>}
          </div>
        )
      }
    </Loaded>
  );
}

function Changes({ patch }: { patch: string }): ReactNode {
  return patch
    .split(/^diff --git /m)
    .slice(1)
    .map((part) => {
      const [names = ""] = part.split("\n", 1);
      const [, from, to = names] = /^"?a\/(.+?)"? "?b\/(.+?)"?$/.exec(names) ?? [];
      return (
        <div key={names} className="grid min-w-0 gap-1">
          <code className="text-xs wrap-anywhere">{from && from !== to ? `${from} → ${to}` : to}</code>
          <Diff diff={part.slice(names.length + 1).replace(/^(GIT binary patch)$[^]*/m, "$1")} />
        </div>
      );
    });
}
