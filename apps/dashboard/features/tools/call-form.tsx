import type { ToolInfo, ToolScopeInput } from "@muster/protocol";
import { FlaskConical, Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { newIdempotencyKey } from "../../ui/action.tsx";
import { Button } from "../../ui/button.tsx";
import { CodeBlock } from "../../ui/code.tsx";
import { useKeptDraft } from "../../ui/drafts.ts";
import { Field, Input, Select, Textarea } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Section } from "../../ui/page.tsx";
import { type Call, CallResult } from "./call-result.tsx";
import { curlOf } from "./curl.ts";
import { type Parameter, parametersOf, readFields } from "./parameters.ts";

/** A parameter's own name may hold a dot, which a control's may not. */
const controlName = (index: number): string => `parameter ${index}`;

export function CallForm({ tool, scope }: { tool: ToolInfo; scope: ToolScopeInput }): ReactNode {
  const parameters = parametersOf(tool.parameters);
  // A draft holds only what differs from this.
  const [lastRun, setLastRun] = useKeptDraft<Record<string, string>>(`tool.lastRun:${tool.name}`, "spent");
  const [call, setCall] = useState<Call>();
  const [running, setRunning] = useState<string>();
  const read = (texts: Record<string, string>): ReturnType<typeof readFields> =>
    readFields(parameters, Object.fromEntries(parameters.map(({ name }, index) => [name, texts[controlName(index)]])));
  const form = useForm("tool.call", {
    subject: tool.name,
    values: { ...Object.fromEntries(parameters.map((_each, index) => [controlName(index), ""])), ...lastRun },
    draft: "memory",
    input: (texts) => texts,
    // The result's view makes the call, as a stream.
    async call(texts: Record<string, string>) {
      const started = { tool: tool.name, ...scope, parameters: read(texts).values };
      setLastRun(texts);
      setRunning(JSON.stringify(started));
      setCall({ ...started, dryRun: false, idempotencyKey: newIdempotencyKey() });
    },
  });
  const { values, invalid } = read(form.values);
  const body = { tool: tool.name, ...scope, parameters: values };
  const blocked = invalid.length > 0 || running === JSON.stringify(body);
  const footer = (
    <div className="flex gap-2">
      <Submit icon={Play} disabled={blocked}>
        Run
      </Submit>
      <Button
        icon={FlaskConical}
        disabled={blocked}
        onClick={() => setCall({ ...body, dryRun: true, idempotencyKey: newIdempotencyKey() })}
      >
        Dry run
      </Button>
    </div>
  );

  return (
    <div className="grid min-w-0 items-start gap-6 xl:grid-cols-2">
      <Section title={tool.name}>
        <p className="text-muted">{tool.description}</p>
        <Form form={form} footer={footer}>
          {parameters.map((parameter, index) => (
            <ParameterField
              key={parameter.name}
              parameter={parameter}
              control={controlName(index)}
              invalid={invalid.includes(parameter.name)}
            />
          ))}
        </Form>
      </Section>
      <div className="flex min-w-0 flex-col gap-6">
        {call && <CallResult key={call.idempotencyKey} call={call} onEnd={() => setRunning(undefined)} />}
        <Section title="The same call with curl">
          {invalid.length > 0 ? (
            <p className="text-muted">Correct {invalid.join(" and ")} first.</p>
          ) : (
            <CodeBlock label="curl command" text={curlOf(location.origin, body)} />
          )}
        </Section>
      </div>
    </div>
  );
}

interface ParameterFieldProps {
  parameter: Parameter;
  control: string;
  invalid: boolean;
}

function ParameterField({ parameter, control: controlled, invalid }: ParameterFieldProps): ReactNode {
  const { name, kind, choices, required, description, placeholder } = parameter;
  const control = { name: controlled, "aria-invalid": invalid, "aria-required": required };
  return (
    <Field
      label={
        <>
          {name}
          {required && <span className="font-normal text-muted"> required</span>}
        </>
      }
      hint={
        invalid ? (
          <span className="text-bad">This is not {kind === "number" ? "a number" : "valid JSON"}.</span>
        ) : (
          description
        )
      }
    >
      {choices ? (
        <Select blank="Not set" options={choices} {...control} />
      ) : kind === "number" ? (
        <Input inputMode="decimal" placeholder={placeholder} {...control} />
      ) : (
        <Textarea className="font-mono text-xs leading-5" placeholder={placeholder} {...control} />
      )}
    </Field>
  );
}
