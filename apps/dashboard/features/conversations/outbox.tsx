import type { ListOutboxInput, OutboxMessage } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { BellOff, Send } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Link } from "../../ui/link.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useMay, useTRPC, useTRPCClient } from "../gateway/api.ts";

export const OUTBOX_TONES: Record<OutboxMessage["status"], Tone> = {
  pending: "warn",
  delivered: "good",
  failed: "bad",
  dismissed: "neutral",
};

export function Outbox(filter: Pick<ListOutboxInput, "conversationRef" | "status">): ReactNode {
  const query = useInfiniteQuery(useTRPC().outbox.list.infiniteQueryOptions(filter, BY_CURSOR));
  return (
    <Paged
      query={query}
      empty={<Empty icon={Send} title={filter.status ? `No ${filter.status} messages` : "Nothing has been sent"} />}
    >
      {(items) => (
        <ul aria-label="Messages" className="divide-y rounded-lg border">
          {items.map((message) => (
            <Entry key={message.id} message={message} linked={!filter.conversationRef} />
          ))}
        </ul>
      )}
    </Paged>
  );
}

function Entry({ message, linked }: { message: OutboxMessage; linked: boolean }): ReactNode {
  const { status, text, attempts, error, nextTryAt, createdAt, taskId, conversationRef } = message;
  const mayOperate = useMay("operate");
  return (
    <li className="space-y-2 p-3">
      <p className="flex flex-wrap items-center gap-x-3 gap-y-1 text-xs text-muted">
        <Badge tone={OUTBOX_TONES[status]}>{status}</Badge>
        <RelativeTime at={createdAt} />
        {attempts > 1 && <span>{attempts} attempts</span>}
        {nextTryAt && error && (
          <span>
            next try <RelativeTime at={nextTryAt} />
          </span>
        )}
        <span className="ml-auto flex gap-3">
          {linked && <Link href={hrefOf("/conversations", { ref: conversationRef })}>Conversation</Link>}
          {taskId ? <Link href={hrefOf("/tasks", { id: taskId })}>Task</Link> : "Notification"}
        </span>
      </p>
      <p className="line-clamp-6 wrap-anywhere whitespace-pre-wrap">{text}</p>
      {error && status !== "delivered" && <p className="text-xs wrap-anywhere text-bad">{error}</p>}
      {mayOperate && status !== "delivered" && <Actions {...message} />}
    </li>
  );
}

function Actions({ id, status }: OutboxMessage): ReactNode {
  const { outbox } = useTRPCClient();
  const redeliver = useAction("outbox.redeliver", outbox.redeliver.mutate);
  const dismiss = useAction("outbox.dismiss", outbox.dismiss.mutate);
  return (
    <div className="flex gap-2">
      {status !== "pending" && (
        <ActionButton icon={Send} action={redeliver} input={{ id }}>
          Redeliver
        </ActionButton>
      )}
      {status !== "dismissed" && (
        <ActionButton icon={BellOff} variant="ghost" action={dismiss} input={{ id }}>
          Dismiss
        </ActionButton>
      )}
    </div>
  );
}
