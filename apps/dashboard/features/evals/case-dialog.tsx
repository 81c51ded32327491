import { type Checks, type EvalCase, keepChecksAsWritten, updateCaseInput } from "@muster/protocol";
import type { ReactNode } from "react";
import { parseDocument, stringify, visit } from "yaml";
import { Field, Input, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const EXAMPLE = "contains: 30 days\nnotCalled: [bash]\nmaxUsd: 0.05";

/** What is no map of checks stays text, which the schema then refuses. */
function checksIn(text: string, rubric: string): unknown {
  try {
    const written = parseDocument(text);
    visit(written, { Scalar: keepChecksAsWritten });
    const checks: unknown = written.toJS() ?? {};
    if (written.errors.length > 0 || typeof checks !== "object" || Array.isArray(checks)) return text;
    return { ...checks, ...(rubric.trim() && { rubric }) };
  } catch {
    return text;
  }
}

export default function CaseDialog({ edited, onClose }: { edited: EvalCase; onClose: () => void }): ReactNode {
  const { id, name, set, taskId, revision } = edited;
  const { rubric = "", ...others } = edited.expect;
  const form = useForm("case.edit", {
    subject: id,
    values: { expect: Object.keys(others).length > 0 ? stringify(others).trimEnd() : "", rubric, set },
    stored: { revision, queries: useTRPC().evals.cases.pathFilter() },
    schema: updateCaseInput,
    input: (typed, baseRevision) => ({
      id,
      set: typed.set,
      expect: checksIn(typed.expect, typed.rubric) as Checks,
      baseRevision,
    }),
    call: useTRPCClient().evals.updateCase.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={name || "Unnamed"} submit="Save" onClose={onClose}>
      <Field
        label="Checks"
        hint="In YAML: equals, contains, notContains, matches, schema, fields, called, notCalled and maxUsd."
      >
        <Textarea name="expect" placeholder={EXAMPLE} className="min-h-20! font-mono text-xs leading-5" />
      </Field>
      <Field
        label="Rubric"
        hint={`A model judges the reply by this.${taskId ? " With no rubric and no checks, it judges against the task's own reply and feedback." : ""}`}
      >
        <Textarea name="rubric" />
      </Field>
      <Field label="Set" hint="Another name moves the case there.">
        <Input name="set" required />
      </Field>
    </FormDialog>
  );
}
