const MEDIA_LINE = /^ {0,3}MEDIA:(.*\S)/;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;

/** Takes out the lines by which a reply attaches files, as in `MEDIA:report.pdf`. In code, such a line is text. */
export function partMedia(reply: string): { text: string; paths: string[] } {
  if (!reply.includes("MEDIA:")) return { text: reply, paths: [] };
  const paths = new Set<string>();
  let fence: string | undefined;
  const kept = reply.split("\n").filter((line) => {
    const marker = FENCE.exec(line)?.[1];
    if (marker && (!fence || line.trim().startsWith(fence))) fence = fence ? undefined : marker;
    const path = fence ? undefined : MEDIA_LINE.exec(line)?.[1];
    if (path) paths.add(path.trim().replace(/^(["`])(.+)\1$/, "$2"));
    return !path;
  });
  return { text: paths.size > 0 ? kept.join("\n").trimEnd() : reply, paths: [...paths] };
}
