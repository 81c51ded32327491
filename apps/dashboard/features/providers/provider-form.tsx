import type { ProviderStatus } from "@muster/protocol";
import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { type ChangeEvent, type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Code, CodeBlock } from "../../ui/code.tsx";
import { Checkbox, Field, Input, Select } from "../../ui/field.tsx";
import { Form } from "../../ui/form.tsx";
import { formatDuration } from "../../ui/format.ts";
import { Notice } from "../../ui/notice.tsx";
import { Failure } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { useGateway, useTRPC } from "../gateway/api.ts";
import { INLINE_ERROR } from "../gateway/connection.ts";
import { draftFor, type ProviderDraft, providerName, settingsOf, snippetOf } from "./provider-draft.ts";

const WIRE_FORMATS = [
  { value: "openai-completions", label: "OpenAI Chat Completions" },
  { value: "openai-responses", label: "OpenAI Responses" },
  { value: "anthropic-messages", label: "Anthropic Messages" },
  { value: "google-generative-ai", label: "Gemini" },
  { value: "ollama", label: "Ollama" },
];

interface ProviderFormProps {
  providers: ProviderStatus[];
  /** The provider to start on; "" is a new server. */
  initial: string;
  /** No agent has a model yet, so this one becomes the default without asking. */
  firstRun?: boolean;
  onSaved?: () => void;
}

export function ProviderForm({ providers, initial, firstRun = false, onSaved }: ProviderFormProps): ReactNode {
  const trpc = useTRPC();
  const file = useGateway().config?.path;
  const find = (id: string): ProviderStatus | undefined => providers.find((each) => each.id === id);
  const [chosen, setChosen] = useState(initial);
  const [draft, setDraft] = useState(() => draftFor(find(initial)));
  const [asDefault, setAsDefault] = useState(firstRun);
  const test = useMutation(trpc.providers.test.mutationOptions({ ...INLINE_ERROR, gcTime: 0 }));
  const save = useMutation(
    trpc.providers.save.mutationOptions({
      ...INLINE_ERROR,
      gcTime: 0,
      onSuccess: (_config, { id }) => {
        toast(`Saved ${id}`);
        onSaved?.();
      },
    }),
  );

  const id = draft.name.trim().toLowerCase();
  const known = find(id);
  const taken = !chosen && known !== undefined;
  const model = draft.model.trim();
  const settings = settingsOf(draft, known);
  const edited = !known || !!(draft.apiKey || draft.baseUrl);

  function change(next: ProviderDraft): void {
    setDraft(next);
    test.reset();
    save.reset();
  }
  const bind = (
    name: keyof ProviderDraft,
  ): { value: string; onChange: (event: ChangeEvent<{ value: string }>) => void } => ({
    value: draft[name],
    onChange: (event) => change({ ...draft, [name]: event.target.value }),
  });

  return (
    <Form
      className="@container flex flex-col gap-4"
      onSubmit={() => file || save.mutate({ id, settings, defaultModel: asDefault ? model : undefined })}
    >
      <div className="grid gap-4 @md:grid-cols-2 @4xl:grid-cols-4">
        <Field label="Provider">
          <Select
            options={[
              ...providers.map((each) => ({ value: each.id, label: providerName(each) })),
              { value: "", label: "Another server" },
            ]}
            value={chosen}
            onChange={({ target }) => {
              setChosen(target.value);
              change(draftFor(find(target.value)));
            }}
          />
        </Field>
        {!chosen && (
          <Field label="Name">
            <Input required placeholder="local" {...bind("name")} />
          </Field>
        )}
        <Field label="Base URL">
          <Input
            type="url"
            required={!known}
            placeholder={known?.baseUrl ?? "http://127.0.0.1:8080/v1"}
            {...bind("baseUrl")}
          />
        </Field>
        {!chosen && (
          <Field label="Wire format">
            <Select options={WIRE_FORMATS} {...bind("api")} />
          </Field>
        )}
        <Field label="API key" hint={file ? "Used for the test only." : "Stored encrypted, and never shown again."}>
          <Input
            type="password"
            autoComplete="new-password"
            required={!file && known?.credential === "missing" && !draft.baseUrl}
            placeholder={known?.credential === "missing" ? undefined : known?.configured ? "Unchanged" : "Optional"}
            {...bind("apiKey")}
          />
        </Field>
        <Field label="Model" hint="Its name at the provider.">
          <Input required={asDefault || !known?.configured} {...bind("model")} />
        </Field>
      </div>
      {!firstRun && (
        <Checkbox
          label="Make this the default model"
          hint="For every agent that names none."
          checked={asDefault}
          onChange={(event) => setAsDefault(event.target.checked)}
        />
      )}
      {taken && (
        <Notice tone="warn">There is already a provider "{id}". Choose it above, or give this one another name.</Notice>
      )}
      {test.data?.ok && (
        <Notice tone="good">
          Connected. {model} answered in {formatDuration(test.data.durationMs)}.
        </Notice>
      )}
      {test.data?.error && (
        <Notice tone="bad" title="The test failed">
          {test.data.error}
        </Notice>
      )}
      <Failure error={test.error ?? save.error} />
      <div className="flex gap-2">
        {!file && (
          <Button type="submit" variant="primary" disabled={save.isPending || taken}>
            Save provider
          </Button>
        )}
        <Button
          icon={PlugZap}
          disabled={test.isPending || taken || !id || !model}
          title="Makes one tiny request, which the provider may charge for"
          // Only a test of the stored settings counts towards the provider's health.
          onClick={() => test.mutate({ id, model, settings: edited ? settings : undefined })}
        >
          {test.isPending ? "Testing…" : "Test connection"}
        </Button>
      </div>
      {file && (
        <div className="space-y-2">
          <p className="text-muted">
            Merge this into <Code>{file}</Code>. A variable in it is read from the gateway's environment.
          </p>
          <CodeBlock label="config to add" text={snippetOf(draft, known, asDefault)} />
        </div>
      )}
    </Form>
  );
}
