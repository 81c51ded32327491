import { type Feedback, giveFeedbackInput, type ListFeedbackInput, type Rating, RATINGS } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { ThumbsDown, ThumbsUp } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Field, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const LOOKS = {
  good: { label: "Mark as good", icon: ThumbsUp, chosen: "bg-good/10! text-good!" },
  bad: { label: "Mark as bad", icon: ThumbsDown, chosen: "bg-bad/10! text-bad!" },
};

export function useFeedback(of: ListFeedbackInput, enabled = true): Feedback[] {
  return useQuery(useTRPC().feedback.list.queryOptions(of, { enabled })).data?.items ?? [];
}

/** A click rates the reply, and a click on the rating that it has takes that back. */
export function Rate({ taskId, given }: { taskId: string; given: Feedback[] }): ReactNode {
  const own = given.find((each) => each.own && each.taskId === taskId);
  const [noting, setNoting] = useState(false);
  const rate = useAction("feedback.rate", useTRPCClient().feedback.give.mutate);
  return (
    <>
      {RATINGS.map((rating) => {
        const { label, icon, chosen } = LOOKS[rating];
        const isChosen = own?.rating === rating;
        return (
          <ActionButton
            key={rating}
            action={rate}
            input={{ taskId, rating: isChosen ? null : rating }}
            label={label}
            icon={icon}
            aria-pressed={isChosen}
            className={isChosen ? chosen : undefined}
          />
        );
      })}
      {own && (
        <Button variant="ghost" onClick={() => setNoting(true)}>
          {own.note ? "Edit the note" : "Add a note"}
        </Button>
      )}
      {own && noting && <NoteDialog {...own} onClose={() => setNoting(false)} />}
    </>
  );
}

function NoteDialog({ taskId, rating, note, onClose }: Feedback & { rating: Rating; onClose: () => void }): ReactNode {
  const form = useForm("feedback.note", {
    subject: taskId,
    values: { note: note ?? "" },
    draft: "memory",
    schema: giveFeedbackInput,
    input: (values) => ({ taskId, rating, ...values }),
    call: useTRPCClient().feedback.give.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`What was ${rating} about the reply?`} submit="Save" onClose={onClose}>
      <Field label="Note" hint="Those who can see the task can read it. The agent does not.">
        <Textarea name="note" rows={3} />
      </Field>
    </FormDialog>
  );
}

export function FeedbackList({ given }: { given: Feedback[] }): ReactNode {
  return (
    <ul className="divide-y rounded-lg border empty:hidden">
      {given.map(({ rating, note, by, at }) => (
        <li key={by + at} className="space-y-1 p-3">
          <p className="text-muted">
            <Badge tone={rating} icon={LOOKS[rating].icon}>
              {rating}
            </Badge>{" "}
            {by} · <RelativeTime at={at} />
          </p>
          {note && <p className="wrap-anywhere whitespace-pre-wrap">{note}</p>}
        </li>
      ))}
    </ul>
  );
}
