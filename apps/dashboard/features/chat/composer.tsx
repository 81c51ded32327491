import type { SessionStatus, Task } from "@muster/protocol";
import { ArrowUp, CircleStop, Navigation, Paperclip } from "lucide-react";
import { type ClipboardEvent, type KeyboardEvent, type ReactNode, useState } from "react";
import { ActionButton } from "../../ui/action.tsx";
import { Button, IconButton } from "../../ui/button.tsx";
import { FileButton } from "../../ui/file-button.tsx";
import { ModelDialog } from "../sessions/session-dialogs.tsx";
import { usePendingQuestions } from "../waiting/question-card.tsx";
import { AttachmentList } from "./attachment-list.tsx";
import { useCommandHints } from "./command-hints.tsx";
import { ModelPickers, NextRunNote } from "./model-pickers.tsx";
import { useDraft } from "./use-draft.ts";
import { useStop } from "./use-stop.ts";

interface ComposerProps {
  status: SessionStatus;
  running: Task | undefined;
  onSend: () => void;
}

export function Composer({ status, running, onSend }: ComposerProps): ReactNode {
  const isAsked = usePendingQuestions(status.session.sessionKey).some(
    ({ yours, taskId }) => yours && taskId === running?.id,
  );
  const { session } = status;
  const draft = useDraft(session.sessionKey, onSend);
  const hints = useCommandHints(draft.text, draft.setText);
  const stop = useStop();
  const [naming, setNaming] = useState(false);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing) return;
    if (hints.takeKey(event)) return event.preventDefault();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    draft.send(event.ctrlKey || event.metaKey ? "steer" : "queue");
  }

  function onPaste(event: ClipboardEvent): void {
    // Cells copied from a spreadsheet come as text and as a picture. The text is what was meant.
    if (event.clipboardData.files.length === 0 || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    draft.attach([...event.clipboardData.files]);
  }

  return (
    <div
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length === 0) return;
        event.preventDefault();
        draft.attach([...event.dataTransfer.files]);
      }}
      className="relative flex flex-col gap-1 rounded-xl border border-edge bg-raised p-2 shadow-sm has-[textarea:focus]:border-accent"
    >
      {hints.list}
      <AttachmentList attachments={draft.attachments} onRemove={draft.detach} />
      <textarea
        aria-label="Message"
        placeholder={
          isAsked
            ? "Write your answer"
            : running
              ? "Queue a message, or steer the run"
              : `Message ${session.agentId}, or / for commands`
        }
        rows={1}
        value={draft.text}
        onChange={(event) => draft.setText(event.target.value)}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
        {...hints.aria}
        className="field-sizing-content max-h-60 w-full resize-none px-2 py-1 text-base outline-none placeholder:text-muted max-sm:text-[1rem]"
      />
      <div className="flex flex-wrap items-center gap-1">
        <div className="flex min-w-48 flex-1 items-center">
          <FileButton
            multiple
            aria-label="Attach files"
            title="Attach files"
            variant="ghost"
            icon={Paperclip}
            className="px-2!"
            onFiles={draft.attach}
          />
          <ModelPickers status={status} onAnother={() => setNaming(true)} />
        </div>
        <div className="ml-auto flex gap-1.5">
          {running && (
            <>
              {/* A new button for each run, which takes no click that was aimed at the run before. */}
              <ActionButton key={running.id} action={stop} input={[running.id]} icon={CircleStop}>
                Stop
              </ActionButton>
              <Button
                icon={Navigation}
                title="Join the run after its current tool calls (Ctrl+Enter)"
                disabled={!draft.ready}
                onClick={() => draft.send("steer")}
              >
                Steer
              </Button>
            </>
          )}
          <IconButton
            label={running && !isAsked ? "Queue" : "Send"}
            icon={ArrowUp}
            variant="primary"
            disabled={!draft.ready}
            onClick={() => draft.send("queue")}
          />
        </div>
      </div>
      {running && <NextRunNote key={running.id} status={status} />}
      {naming && <ModelDialog session={session} onClose={() => setNaming(false)} />}
    </div>
  );
}
