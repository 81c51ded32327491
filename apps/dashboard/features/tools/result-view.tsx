import { type ContentBlock, textOf, type ToolResult } from "@muster/protocol";
import { CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import * as z from "zod";
import { Badge } from "../../ui/badge.tsx";
import { CodeBlock } from "../../ui/code.tsx";
import { Diff } from "../../ui/diff.tsx";
import { Terminal } from "../../ui/terminal.tsx";
import { artifactsIn, ArtifactView } from "./artifacts.tsx";

const commandDetails = z.object({
  stdout: z.string(),
  stderr: z.string(),
  exitCode: z.number().nullable(),
  truncated: z.boolean(),
  timedOut: z.boolean(),
});
const interruptedDetails = z.object({ interrupted: z.literal(true) });
const editDetails = z.object({ diff: z.string().min(1) });

export function OutcomeBadge({ details, isError }: { details: unknown; isError?: boolean }): ReactNode {
  const command = commandDetails.safeParse(details).data;
  if (command?.timedOut) return <Badge tone="bad">timed out</Badge>;
  if (command && command.exitCode !== 0)
    return <Badge tone="bad">{command.exitCode === null ? "killed" : `exit ${command.exitCode}`}</Badge>;
  if (interruptedDetails.safeParse(details).success) return <Badge tone="warn">interrupted</Badge>;
  if (isError) return <Badge tone="bad">error</Badge>;
  return <CircleCheck role="img" aria-label="Done" className="text-good" />;
}

export function Images({ content }: { content: ContentBlock[] }): ReactNode {
  return content.map(
    (block, index) =>
      block.type === "image" && (
        <img
          key={index}
          alt="Attachment"
          src={`data:${block.mimeType};base64,${block.data}`}
          className="max-h-96 rounded-lg border"
        />
      ),
  );
}

export function ResultView({ tool, result: { content, details } }: { tool: string; result: ToolResult }): ReactNode {
  const command = commandDetails.safeParse(details).data;
  if (command) {
    return (
      <>
        {command.stdout && <Terminal label="Output" text={command.stdout} />}
        {command.stderr && <p className="text-xs text-muted">Standard error</p>}
        {command.stderr && <Terminal label="Standard error" text={command.stderr} />}
        {!command.stdout && !command.stderr && <p className="text-xs text-muted">No output.</p>}
        {command.truncated && (
          <p className="text-xs text-muted">The output was longer than the limit, and part of it is left out.</p>
        )}
      </>
    );
  }
  if (interruptedDetails.safeParse(details).success) {
    const printed = textOf(content.slice(1));
    return (
      <>
        <p className="text-xs text-muted">{textOf(content.slice(0, 1))}</p>
        {printed && <Terminal label="Output" text={printed} />}
      </>
    );
  }
  const edit = editDetails.safeParse(details).data;
  if (edit) return <Diff diff={edit.diff} />;
  const text = textOf(content);
  const artifacts = artifactsIn(details);
  return (
    <>
      {text && (tool === "bash" ? <Terminal label="Output" text={text} /> : <CodeBlock label="result" text={text} />)}
      {/* An image for the model is a copy of its artifact. */}
      {artifacts.length > 0 ? (
        artifacts.map((artifact) => <ArtifactView key={artifact.id} artifact={artifact} />)
      ) : (
        <Images content={content} />
      )}
    </>
  );
}
