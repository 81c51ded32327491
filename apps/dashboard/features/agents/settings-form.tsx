import { type Agent, type ConfigDocument, saveAgentInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { Field, Input, Select } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Loaded } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { ConfigFileNotice } from "../config/config-file.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ModelInput } from "../providers/model-input.tsx";
import { type AgentField, FIELD_GROUPS } from "./agent-fields.ts";
import { patchFor, textIn } from "./settings-patch.ts";

const FIELDS = FIELD_GROUPS.flatMap((group) => group.fields);

/** The last key of its path, which is how the gateway's refusal finds the control. */
function nameOf({ paths: [path] }: AgentField): string {
  return path.slice(path.lastIndexOf(".") + 1);
}

export function SettingsForm({ agent }: { agent: Agent }): ReactNode {
  const stored = useQuery(useTRPC().agents.settings.queryOptions({ agentId: agent.id }));
  return <Loaded query={stored}>{(data) => <Editor agent={agent} {...data} />}</Loaded>;
}

interface EditorProps {
  agent: Agent;
  settings: ConfigDocument;
  revision: string;
  readOnly: boolean;
}

function Editor({ agent, settings, revision, readOnly }: EditorProps): ReactNode {
  const form = useForm("agent.settings", {
    subject: agent.id,
    values: Object.fromEntries(FIELDS.map((field) => [nameOf(field), textIn(settings, field)])),
    stored: { revision, queries: useTRPC().agents.pathFilter() },
    schema: saveAgentInput,
    input(values, baseRevision) {
      const texts = FIELDS.map((field): [AgentField, string] => [field, values[nameOf(field)] ?? ""]);
      const edits = texts.filter(([field, text]) => text !== textIn(settings, field));
      return { id: agent.id, baseRevision, settings: patchFor(settings, edits) };
    },
    call: useTRPCClient().agents.update.mutate,
    onDone: (config) => toast(`Saved as revision ${config.revision}`),
  });
  const footer = form.dirty && (
    <div className="sticky bottom-4 flex items-center gap-2 rounded-xl border border-edge bg-raised p-2 pl-4 shadow-lg">
      <p className="flex-1 text-muted">Unsaved changes</p>
      <Button variant="ghost" onClick={form.discard}>
        Discard
      </Button>
      <Submit>Save changes</Submit>
    </div>
  );
  return (
    <Form form={form} footer={footer}>
      <ConfigFileNotice />
      <fieldset disabled={readOnly} className="min-w-0 divide-y">
        {FIELD_GROUPS.map(({ title, about, fields }) => (
          <section key={title} className="grid gap-x-10 gap-y-3 py-5 first:pt-0 md:grid-cols-[13rem_minmax(0,44rem)]">
            <div>
              <h2 className="font-semibold">{title}</h2>
              <p className="text-xs text-muted">{about}</p>
            </div>
            <div className="grid gap-4 sm:grid-cols-2">
              {fields.map((field) => (
                <Control key={field.label} field={field} agent={agent} own={textIn(settings, field)} />
              ))}
            </div>
          </section>
        ))}
      </fieldset>
    </Form>
  );
}

function Control({ field, agent, own }: { field: AgentField; agent: Agent; own: string }): ReactNode {
  const { label, hint, kind, options } = field;
  // The agent's value shows the default only while it has none of its own.
  const inherited = own ? null : field.inherited?.(agent);
  if (options) {
    const listed = !own || options.some((option) => (typeof option === "string" ? option : option.value) === own);
    return (
      <Field label={label} hint={hint}>
        <Select
          blank={inherited ? `Default: ${inherited}` : "Default"}
          options={listed ? options : [...options, own]}
          name={nameOf(field)}
        />
      </Field>
    );
  }
  const Box = kind === "model" ? ModelInput : Input;
  return (
    <Field label={label} hint={hint}>
      <Box
        placeholder={inherited ?? "Default"}
        {...(kind === "amount" && { type: "number", min: 0, step: "any" })}
        name={nameOf(field)}
      />
    </Field>
  );
}
