import { type Answers, MAX_ANSWER_CHARS, type Question, type QuestionItem } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { MessageCircleQuestion } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Checkbox, Input } from "../../ui/field.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useMay, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";

/** Those of one session and the work that began there, or else all that the reader sees. */
export function usePendingQuestions(sessionKey?: string): Question[] {
  return useQuery(useTRPC().questions.list.queryOptions({ status: "pending", sessionKey })).data?.items ?? [];
}

interface Draft {
  chosen: string[];
  typed: string;
}

/** `inline` leaves out the link to the session, for a card that is shown in it. */
export function QuestionCard({ question, inline }: { question: Question; inline?: boolean }): ReactNode {
  const { id, agentId, askerName, yours } = question;
  const mayAnswer = useMay("start");
  const [drafts, setDrafts] = useState(new Map<string, Draft>());
  const answer = useAction("question.answer", useTRPCClient().questions.answer.mutate);
  const draftOf = (item: QuestionItem): Draft => drafts.get(item.id) ?? { chosen: [], typed: "" };
  const open = question.questions.filter((item) => !Object.hasOwn(question.answers, item.id));
  const answers: Answers = Object.fromEntries(
    open.map((item) => [item.id, [...draftOf(item).chosen, draftOf(item).typed.trim()].filter(Boolean)]),
  );
  const done = answer.done !== undefined;
  const ready = !done && Object.values(answers).every((each) => each.length > 0);
  return (
    <article aria-label="Question" className="overflow-hidden rounded-lg border border-warn/35">
      <header className="flex flex-wrap items-center gap-x-2 border-b border-warn/20 bg-warn/5 px-4 py-2.5">
        <MessageCircleQuestion className="text-warn" />
        <p className="font-medium wrap-anywhere">
          {agentId} asks {yours ? "you" : (askerName ?? "its asker")}
        </p>
        {!inline && <SessionLink sessionKey={question.rootSessionKey} />}
        <p className="ml-auto text-xs text-muted">
          Expires <RelativeTime at={question.expiresAt} />
        </p>
      </header>
      <fieldset disabled={!mayAnswer} className="min-w-0 space-y-4 p-4">
        {open.map((item) => (
          <Item
            key={item.id}
            item={item}
            draft={draftOf(item)}
            onChange={(draft) => setDrafts(new Map(drafts).set(item.id, draft))}
            onEnter={() => ready && answer.run({ id, answers })}
          />
        ))}
        {mayAnswer && (
          <div className="flex gap-2">
            <ActionButton variant="primary" action={answer} input={{ id, answers }} disabled={!ready}>
              Answer
            </ActionButton>
            <ActionButton action={answer} input={{ id, answers: null }} disabled={done}>
              Skip
            </ActionButton>
          </div>
        )}
      </fieldset>
    </article>
  );
}

interface ItemProps {
  item: QuestionItem;
  draft: Draft;
  onChange: (draft: Draft) => void;
  onEnter: () => void;
}

function Item({ item: { question, options, multiSelect }, draft, onChange, onEnter }: ItemProps): ReactNode {
  const group = useId();
  const { chosen, typed } = draft;
  const toggled = (label: string): string[] =>
    chosen.includes(label) ? chosen.filter((each) => each !== label) : [...chosen, label];
  return (
    <fieldset className="min-w-0 space-y-2 wrap-anywhere">
      <legend className="font-medium whitespace-pre-wrap">{question}</legend>
      {options.map(({ label, description }) => (
        <Checkbox
          key={label}
          type={multiSelect ? "checkbox" : "radio"}
          name={group}
          label={label}
          hint={description}
          checked={chosen.includes(label)}
          onChange={() => onChange(multiSelect ? { chosen: toggled(label), typed } : { chosen: [label], typed: "" })}
        />
      ))}
      <Input
        aria-label="In your own words"
        placeholder="In your own words"
        maxLength={MAX_ANSWER_CHARS}
        value={typed}
        onChange={(event) => onChange({ chosen: multiSelect ? chosen : [], typed: event.target.value })}
        onKeyDown={(event) => event.key === "Enter" && !event.nativeEvent.isComposing && onEnter()}
      />
    </fieldset>
  );
}
