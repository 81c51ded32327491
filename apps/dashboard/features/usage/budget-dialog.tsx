import { PERIOD_LIMITS, type PeriodLimits, setBudgetInput, type StoredBudget } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Field, Input } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

interface Props {
  /** `person:<id>`, `key:<id>`, `team:<id>` or `person:*`. */
  subject: string;
  onClose: () => void;
}

export function BudgetDialog({ subject, onClose }: Props): ReactNode {
  const stored = useQuery(useTRPC().budgets.list.queryOptions()).data?.items.find((each) => each.subject === subject);
  return stored && <BudgetForm key={subject} stored={stored} onClose={onClose} />;
}

function BudgetForm({
  stored: { subject, name, limits, revision },
  onClose,
}: { stored: StoredBudget } & Pick<Props, "onClose">): ReactNode {
  const form = useForm("budget.set", {
    subject,
    values: Object.fromEntries(PERIOD_LIMITS.map(({ key }) => [key, String(limits[key] ?? "")])),
    stored: { revision, queries: useTRPC().budgets.pathFilter() },
    schema: setBudgetInput,
    input(values, baseRevision) {
      const typed = Object.entries(values).flatMap(([key, text]) => (text.trim() ? [[key, Number(text)]] : []));
      return { subject, baseRevision, ...(Object.fromEntries(typed) as PeriodLimits) };
    },
    call: useTRPCClient().budgets.set.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Budget: ${name}`} submit="Save" onClose={onClose}>
      <p className="text-muted">
        Hard limits, for a UTC day or month. An empty one does not apply
        {/^person:\w/.test(subject) && ", unless it is set for each person"}.
      </p>
      <div className="grid gap-3 sm:grid-cols-2">
        {PERIOD_LIMITS.map(({ key, period, unit }) => (
          <Field key={key} label={`${unit === "usd" ? "Dollars" : "Tokens"} a ${period}`}>
            <Input name={key} inputMode="decimal" />
          </Field>
        ))}
      </div>
    </FormDialog>
  );
}
