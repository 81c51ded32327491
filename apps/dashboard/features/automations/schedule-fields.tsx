import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";
import { Field, Input, Select, Textarea } from "../../ui/field.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/page.tsx";
import { Loading } from "../../ui/states.tsx";
import { useTRPC } from "../gateway/api.ts";
import { AUTH_NAMES, formatFiringTime, type ScheduleDraft, scheduleOf, UNIT_SECONDS } from "./schedule-draft.ts";

const KINDS = [
  { value: "cron", label: "By the calendar (cron)" },
  { value: "interval", label: "At an interval" },
  { value: "once", label: "Once" },
  { value: "webhook", label: "When a webhook is posted" },
];

export function ScheduleFields({ draft, hasSecret }: { draft: ScheduleDraft; hasSecret: boolean }): ReactNode {
  const zones = useId();
  return (
    <>
      <Field label="When">
        <Select options={KINDS} name="kind" />
      </Field>
      {draft.kind === "cron" && (
        <div className="grid gap-4 sm:grid-cols-2">
          <Field label="Cron expression" hint="Minute, hour, day, month, weekday.">
            <Input required className="font-mono" name="expression" />
          </Field>
          <Field label="Time zone">
            <Input required list={zones} name="timeZone" />
          </Field>
          <datalist id={zones}>
            {Intl.supportedValuesOf("timeZone").map((zone) => (
              <option key={zone}>{zone}</option>
            ))}
          </datalist>
        </div>
      )}
      {draft.kind === "interval" && (
        <div className="grid grid-cols-2 gap-4">
          <Field label="Every">
            <Input
              required
              type="number"
              min={1}
              max={Math.floor((366 * UNIT_SECONDS.days) / UNIT_SECONDS[draft.unit])}
              name="count"
            />
          </Field>
          <Field label="Unit">
            <Select options={Object.keys(UNIT_SECONDS)} name="unit" />
          </Field>
        </div>
      )}
      {draft.kind === "once" && (
        <Field label="Date and time" hint="In this browser's time zone.">
          <Input required type="datetime-local" name="at" />
        </Field>
      )}
      {draft.kind === "webhook" ? (
        <WebhookFields hasSecret={hasSecret} />
      ) : (
        (draft.kind !== "once" || draft.at) && <Preview draft={draft} />
      )}
    </>
  );
}

function WebhookFields({ hasSecret }: { hasSecret: boolean }): ReactNode {
  return (
    <>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field label="The sender proves itself with">
          <Select name="auth" options={Object.entries(AUTH_NAMES).map(([value, label]) => ({ value, label }))} />
        </Field>
        <Field label="Secret" hint="The same as the sender has, of 16 characters or more.">
          <Input
            name="secret"
            type="password"
            autoComplete="off"
            required={!hasSecret}
            placeholder={hasSecret ? "Unchanged" : ""}
          />
        </Field>
      </div>
      <Field
        label="Filter"
        hint="As JSON. In the message, {{payload.issue.title}} stands for that value of a delivery."
      >
        <Textarea name="filter" className="font-mono" placeholder='{"event": "issues", "payload.action": ["opened"]}' />
      </Field>
    </>
  );
}

/** The gateway works the times out, so they are the ones that it will keep. */
function Preview({ draft }: { draft: ScheduleDraft }): ReactNode {
  const { data, error } = useQuery(
    useTRPC().automations.preview.queryOptions({ schedule: scheduleOf(draft) }, { gcTime: 0 }),
  );
  const zone = draft.kind === "cron" ? draft.timeZone.trim() : undefined;
  return (
    <Section title="Next firings">
      <div className="min-h-30">
        {error ? (
          <Notice tone="warn">No firings: {error.message.replace(/^schedule[\w.]*: /, "")}</Notice>
        ) : data ? (
          <ol className="rounded-lg border bg-sunken px-3 py-2 tabular-nums">
            {data.times.map((at) => (
              <li key={at}>
                <time dateTime={at}>{formatFiringTime(at, zone)}</time>
              </li>
            ))}
          </ol>
        ) : (
          <Loading />
        )}
      </div>
    </Section>
  );
}
