import { partMedia, partReasoning, textOf, withoutToken } from "@muster/protocol";
import { memo, type ReactNode, useState } from "react";
import { Disclosure } from "../../ui/disclosure.tsx";
import { formatTime } from "../../ui/format.ts";
import { TEXT_LINK } from "../../ui/link.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Images } from "../tools/result-view.tsx";
import { FileLinks } from "./file-links.tsx";
import { FromSession } from "./from-session.tsx";
import { type ItemOf, modelOf } from "./rows.ts";

export const BUBBLE =
  "ml-auto w-fit max-w-[85%] rounded-2xl rounded-br-md px-3.5 py-2 text-base wrap-anywhere whitespace-pre-wrap";

/** A longer message, such as one with a file in it, starts folded. */
const FOLDED_CHARS = 1200;
/** How a result begins for the model. People get the task's title and status in its place. */
const RESULT_HEADING = /^Task \S+ ended: \w+\.\s*/;

export const MessageView = memo(function MessageView({
  item,
  nextModel,
  sought,
}: {
  item: ItemOf<"user" | "assistant">;
  sought: boolean;
  nextModel: string | undefined;
}): ReactNode {
  return item.role === "user" ? (
    <UserMessageView item={item} sought={sought} />
  ) : (
    <AssistantMessageView item={item} nextModel={nextModel} />
  );
});

function UserMessageView({
  item: { content, origin, author, at },
  sought,
}: {
  item: ItemOf<"user">;
  sought: boolean;
}): ReactNode {
  const [whole, setWhole] = useState(sought);
  const text = textOf(content.filter((block) => !("file" in block)));
  if (!origin) {
    const folded = !whole && text.length > FOLDED_CHARS;
    return (
      <article aria-label="User" title={formatTime(at)} className={`${BUBBLE} bg-accent/10 *:mt-1.5`}>
        {author && <p className="mt-0! text-xs font-medium text-muted">{author.name}</p>}
        {folded ? `${text.slice(0, FOLDED_CHARS / 2)}…` : text}
        {folded && (
          <button type="button" className={`${TEXT_LINK} block text-sm`} onClick={() => setWhole(true)}>
            Show the whole message
          </button>
        )}
        <Images content={content} />
        <FileLinks files={content.flatMap((block) => (block.type === "text" && block.file) || [])} />
      </article>
    );
  }
  const { kind, sessionKey, taskId } = origin;
  if (kind === "message") return <FromSession what="Message from" sessionKey={sessionKey} text={text} />;
  return (
    <FromSession what="Result from" sessionKey={sessionKey} taskId={taskId} text={text.replace(RESULT_HEADING, "")} />
  );
}

function AssistantMessageView({
  item,
  nextModel,
}: {
  item: ItemOf<"assistant">;
  nextModel: string | undefined;
}): ReactNode {
  const { content, stopReason, error, files } = item;
  const parted = partReasoning(textOf(content));
  const thoughts = content.flatMap((block) => (block.type === "thinking" ? [block.thinking] : []));
  const thinking = [...thoughts, parted.reasoning].filter(Boolean).join("\n");
  const text = files ? partMedia(withoutToken(parted)).text : withoutToken(parted);
  if (!thinking && !text && stopReason === "toolUse") return null;
  const sequel = !nextModel
    ? ""
    : nextModel === modelOf(item)
      ? ", and was asked again"
      : `, so the run went on with ${nextModel}`;
  return (
    <Reply thinking={thinking} text={text}>
      {files && <FileLinks files={files} />}
      {stopReason === "error" && (
        <Notice
          tone={nextModel || item.passing ? "warn" : "bad"}
          title={`${modelOf(item) ?? "The run"} failed${sequel}`}
        >
          {error}
        </Notice>
      )}
      {parted.answer && !text && !files && <p className="text-xs text-muted">The agent chose not to reply.</p>}
      {stopReason === "aborted" && <Notice title={text ? "Stopped before the end" : "Stopped"}>{error}</Notice>}
      {stopReason === "length" && <p className="text-xs text-muted">Cut off at the model's output limit.</p>}
    </Reply>
  );
}

/** A reply, whether stored or still arriving. */
export function Reply({
  thinking,
  text,
  children,
}: {
  thinking: string;
  text: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <article aria-label="Agent" className="space-y-2">
      {thinking && (
        <Disclosure summary="Thinking">
          <p className="ml-1.5 border-l pl-3 wrap-anywhere whitespace-pre-wrap text-muted">{thinking}</p>
        </Disclosure>
      )}
      {text && <Markdown text={text} />}
      {children}
    </article>
  );
}
