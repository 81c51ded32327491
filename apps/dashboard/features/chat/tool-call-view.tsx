import type { ToolCall } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { ChevronDown, ChevronRight, CirclePause, LoaderCircle } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { JsonBlock } from "../../ui/code.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { formatDuration } from "../../ui/format.ts";
import { Failure } from "../../ui/states.tsx";
import { Terminal } from "../../ui/terminal.tsx";
import { useTRPC } from "../gateway/api.ts";
import { artifactsIn } from "../tools/artifacts.tsx";
import { OutcomeBadge, ResultView } from "../tools/result-view.tsx";
import { AskedChange, otherSessionIn } from "./call-views.tsx";
import { FileLinks, filesSentBy } from "./file-links.tsx";
import type { ItemOf } from "./rows.ts";

/** Tools whose output is what the reader came for. The rest start folded. */
const UNFOLDED = new Set(["bash", "exec", "edit"]);
/** The arguments that say most of a call, best first. A key or an id says nothing to a reader. */
const GISTS = ["command", "pattern", "path", "label", "message", "task", "query", "action"];
const IDS = /^(sessionKey|sessionId|taskId)$/;

function gistOf({ arguments: given }: ToolCall): string | undefined {
  const names = [...GISTS, ...Object.keys(given).filter((name) => !IDS.test(name))];
  return names.map((name) => given[name]).find((value) => typeof value === "string");
}

interface ToolCallProps {
  sessionKey: string;
  call: ToolCall | undefined;
  result: ItemOf<"toolResult"> | undefined;
  progress: "running" | "waiting" | undefined;
  /** The live output, until there is a result. */
  output: string;
  sought: boolean;
}

export const ToolCallView = memo(function ToolCallView({
  sessionKey,
  call,
  result,
  progress,
  output,
  sought,
}: ToolCallProps): ReactNode {
  const name = call?.name ?? result?.toolName ?? "";
  const [chosen, setChosen] = useState<boolean>();
  const otherSession = result && otherSessionIn(name, result.details);
  const worthSeeing = !!result && (result.isError || !!otherSession || artifactsIn(result.details).length > 0);
  const open = chosen ?? (sought || worthSeeing || (UNFOLDED.has(name) && (progress !== "waiting" || name === "edit")));
  const files = filesSentBy(name, result?.details);
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <article aria-label={`Tool call: ${name}`} className="rounded-lg border">
      <button
        type="button"
        aria-expanded={open}
        onClick={() => setChosen(!open)}
        className="flex h-9 w-full items-center gap-2 rounded-lg px-2.5 text-left hover:bg-sunken"
      >
        <Chevron className="size-3.5 text-muted" />
        <span className="font-medium">{name}</span>
        <code className="flex-1 truncate text-xs text-muted">{call && gistOf(call)}</code>
        {result?.durationMs !== undefined && (
          <span className="text-xs text-muted tabular-nums">{formatDuration(result.durationMs)}</span>
        )}
        {result && <OutcomeBadge details={result.details} isError={result.isError} />}
        {progress === "running" && (
          <Badge tone="accent" icon={LoaderCircle} spin>
            running
          </Badge>
        )}
        {progress === "waiting" && (
          <Badge tone="warn" icon={CirclePause}>
            waiting
          </Badge>
        )}
      </button>
      {files.length > 0 && (
        <div className="px-2.5 pb-2.5">
          <FileLinks files={files} />
        </div>
      )}
      {open && (
        <div className="space-y-2 px-2.5 pb-2.5">
          {call && (name !== "edit" || !result || result.isError || result.detailsOmitted) && (
            <AskedChange call={call} />
          )}
          {result
            ? (otherSession ?? <StoredResult sessionKey={sessionKey} result={result} />)
            : output && <Terminal label="Output" text={output} />}
          {call && (
            <div className="text-xs">
              <Disclosure summary="Arguments">
                <JsonBlock label="arguments" value={call.arguments} />
              </Disclosure>
            </div>
          )}
        </div>
      )}
    </article>
  );
});

function StoredResult({ sessionKey, result }: { sessionKey: string; result: ItemOf<"toolResult"> }): ReactNode {
  const whole = useQuery(
    useTRPC().sessions.output.queryOptions({ sessionKey, messageId: result.id }, { enabled: false, gcTime: 0 }),
  );
  return (
    <>
      <ResultView
        tool={result.toolName}
        result={{ content: result.content, details: whole.data?.details ?? result.details }}
      />
      <Failure error={whole.error} />
      {result.detailsOmitted && !whole.data && (
        <Button disabled={whole.isFetching} onClick={() => void whole.refetch()}>
          Show the whole output
        </Button>
      )}
    </>
  );
}
