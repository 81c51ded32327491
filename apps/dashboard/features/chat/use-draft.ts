import type { SendInput } from "@muster/protocol";
import { useRef, useState } from "react";
import { newIdempotencyKey, useAction } from "../../ui/action.tsx";
import { useKeptDraft } from "../../ui/drafts.ts";
import { toast } from "../../ui/toast.tsx";
import { useTRPCClient } from "../gateway/api.ts";
import { type Attachment, compose, readAttachment } from "./attachments.ts";

interface Draft {
  text: string;
  attachments: Attachment[];
}

/** What a send needs besides the draft. */
type Sending = Pick<SendInput, "mode" | "idempotencyKey">;

interface Typed {
  text: string;
  /** Set on a draft whose send failed, and may have been accepted all the same. Sent unchanged, it runs once. */
  unconfirmed?: Sending;
}

interface DraftControls extends Draft {
  ready: boolean;
  setText: (text: string) => void;
  attach: (files: File[]) => void;
  detach: (attachment: Attachment) => void;
  send: (mode: SendInput["mode"]) => void;
}

/** The message being written. It outlives the page, and one that fails to send comes back with its attachments. */
export function useDraft(sessionKey: string, onSend: () => void): DraftControls {
  const api = useTRPCClient();
  // Kept apart, so that a keystroke does not store the images again.
  const [typed, setTyped] = useKeptDraft<Typed>(`chat.text:${sessionKey}`);
  const [attachments = [], setAttachments] = useKeptDraft<Attachment[]>(`chat.files:${sessionKey}`);
  const [reading, setReading] = useState(0);
  const text = typed?.text ?? "";
  const ready = (text.trim() !== "" || attachments.length > 0) && reading === 0;

  // Each waits for the one before, so that a small message cannot overtake a large one.
  const latest = useRef<Promise<unknown>>(Promise.resolve());
  function sendInTurn({ draft, sending }: { draft: Draft; sending: Sending }): Promise<unknown> {
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const input = { sessionKey, timeZone, ...compose(draft.text, draft.attachments), ...sending };
    return (latest.current = latest.current.catch(() => {}).then(() => api.sessions.send.mutate(input)));
  }
  const sender = useAction("chat.send", sendInTurn, {
    onFailed(_error, { draft, sending }) {
      let unchanged = true;
      changeAttachments((since) => {
        unchanged = since.length === 0;
        return [...draft.attachments, ...since];
      });
      setTyped((since) =>
        since
          ? { text: `${draft.text}\n${since.text}` }
          : { text: draft.text, ...(unchanged && { unconfirmed: sending }) },
      );
    },
  });

  function setText(next: string): void {
    setTyped(next ? { text: next } : undefined);
  }

  function changeAttachments(change: (current: Attachment[]) => Attachment[]): void {
    setAttachments((current = []) => {
      const next = change(current);
      return next.length > 0 ? next : undefined;
    });
    setTyped((current) => (current?.text ? { text: current.text } : undefined));
  }

  async function attach(files: File[]): Promise<void> {
    setReading((count) => count + 1);
    for (const file of files) {
      try {
        const read = await readAttachment(file);
        changeAttachments((current) => [...current, read]);
      } catch (error) {
        toast((error as Error).message, "bad");
      }
    }
    setReading((count) => count - 1);
  }

  function send(mode: SendInput["mode"]): void {
    const sending = typed?.unconfirmed ?? { mode, idempotencyKey: newIdempotencyKey() };
    if (!ready || !sender.run({ draft: { text, attachments }, sending })) return;
    setText("");
    setAttachments(undefined);
    onSend();
  }

  return {
    text,
    attachments,
    ready,
    send,
    setText,
    attach: (files) => void attach(files),
    detach: (gone) => changeAttachments((current) => current.filter((each) => each !== gone)),
  };
}
