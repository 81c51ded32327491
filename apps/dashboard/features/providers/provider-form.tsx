import { type ProviderStatus, saveProviderInput } from "@muster/protocol";
import { PlugZap } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Code, CodeBlock } from "../../ui/code.tsx";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { formatDuration } from "../../ui/format.ts";
import { Notice } from "../../ui/notice.tsx";
import { toast } from "../../ui/toast.tsx";
import { useGateway, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { draftFor, modelOf, providerName, settingsOf, snippetOf, traitsOf } from "./provider-draft.ts";

const WIRE_FORMATS = [
  { value: "openai-completions", label: "OpenAI Chat Completions" },
  { value: "openai-responses", label: "OpenAI Responses" },
  { value: "anthropic-messages", label: "Anthropic Messages" },
  { value: "google-generative-ai", label: "Gemini" },
  { value: "ollama", label: "Ollama" },
];

const YES_OR_NO = [
  { value: "true", label: "Yes" },
  { value: "false", label: "No" },
];

interface ProviderFormProps {
  providers: ProviderStatus[];
  revision: string;
  /** The provider to start on; "" is a new server. */
  initial: string;
  /** No agent has a model yet, so this one becomes the default without asking. */
  firstRun?: boolean;
  onSaved?: () => void;
}

export function ProviderForm(props: ProviderFormProps): ReactNode {
  const [chosen, setChosen] = useState(props.initial);
  const options = props.providers.map((each) => ({ value: each.id, label: providerName(each) }));
  return (
    <div className="@container flex flex-col gap-4">
      <Field label="Provider">
        <Select
          className="max-w-md"
          options={[...options, { value: "", label: "Another server" }]}
          value={chosen}
          onChange={({ target }) => setChosen(target.value)}
        />
      </Field>
      <Settings key={chosen} {...props} initial={chosen} />
    </div>
  );
}

function Settings({ providers, revision, initial: chosen, firstRun = false, onSaved }: ProviderFormProps): ReactNode {
  const api = useTRPCClient();
  const file = useGateway().config?.path;
  const known = providers.find((each) => each.id === chosen);
  const form = useForm("provider.save", {
    subject: chosen,
    values: { ...draftFor(known), asDefault: firstRun },
    stored: { revision, queries: useTRPC().providers.pathFilter() },
    schema: saveProviderInput.refine(({ id }) => known || !providers.some((each) => each.id === id), {
      path: ["id"],
      message: "there is already a provider of this name. Choose it above, or give this one another name",
    }),
    input: (values, baseRevision) => ({
      id: values.id.trim(),
      settings: settingsOf(values, known),
      model: modelOf(values, known),
      defaultModel: values.asDefault ? values.model.trim() : undefined,
      baseRevision,
    }),
    call: api.providers.save.mutate,
    onDone(_config, { id }) {
      toast(`Saved ${id}`);
      onSaved?.();
    },
  });
  const draft = form.values;
  const settings = settingsOf(draft, known);
  // Only a test of the stored settings counts towards the provider's health.
  const trial = {
    id: draft.id.trim(),
    model: draft.model.trim(),
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  };
  const test = useAction("provider.test", api.providers.test.mutate);
  const tested = JSON.stringify(test.done?.input) === JSON.stringify(trial) ? test.done?.output : undefined;

  const footer = (
    <div className="flex gap-2">
      <Submit hidden={!!file} disabled={!!file}>
        Save provider
      </Submit>
      <ActionButton
        action={test}
        input={trial}
        icon={PlugZap}
        disabled={!trial.id || !trial.model}
        title="Makes one tiny request, which the provider may charge for"
      >
        {test.busy ? "Testing…" : "Test connection"}
      </ActionButton>
    </div>
  );
  return (
    <>
      <Form form={form} footer={footer}>
        <div className="grid gap-4 @md:grid-cols-2 @4xl:grid-cols-4">
          {!known && (
            <Field label="Name">
              <Input name="id" required placeholder="local" />
            </Field>
          )}
          <Field label="Base URL">
            <Input
              name="baseUrl"
              type="url"
              required={!!draftFor(known).baseUrl || !known}
              placeholder={known?.baseUrl ?? "http://127.0.0.1:8080/v1"}
            />
          </Field>
          {!known && (
            <Field label="Wire format">
              <Select name="api" options={WIRE_FORMATS} />
            </Field>
          )}
          <Field label="API key" hint={file ? "Used for the test only." : "Stored encrypted, and never shown again."}>
            <Input
              name="apiKey"
              type="password"
              autoComplete="new-password"
              required={!file && known?.credential === "missing" && !settings.baseUrl}
              placeholder={known?.credential === "missing" ? undefined : known?.configured ? "Unchanged" : "Optional"}
            />
          </Field>
          <Field label="Model" hint="Its name at the provider.">
            <Input
              name="model"
              required={
                draft.asDefault || !known?.configured || !!(draftFor(known).model || draft.images || draft.thinking)
              }
              onChange={({ target }) => known?.listed.length && form.set(traitsOf(known, target.value))}
            />
          </Field>
          <Field label="Reads images">
            <Select name="images" blank="Detect" options={YES_OR_NO} />
          </Field>
          <Field label="Takes a thinking level">
            <Select name="thinking" blank="Detect" options={YES_OR_NO} />
          </Field>
        </div>
        {!firstRun && (
          <Checkbox name="asDefault" label="Make this the default model" hint="For every agent that names none." />
        )}
        {tested?.ok && (
          <Notice tone="good">
            Connected. {trial.model} answered in {formatDuration(tested.durationMs)}.
          </Notice>
        )}
        {tested?.error && (
          <Notice tone="bad" title="The test failed">
            {tested.error}
          </Notice>
        )}
      </Form>
      {file && (
        <div className="space-y-2">
          <p className="text-muted">
            Merge this into <Code>{file}</Code>. A variable in it is read from the gateway's environment.
          </p>
          <CodeBlock label="config to add" text={snippetOf(draft, known, draft.asDefault)} />
        </div>
      )}
    </>
  );
}
