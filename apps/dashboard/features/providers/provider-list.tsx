import type { ProviderStatus } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Button, IconButton } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Loaded } from "../../ui/states.tsx";
import { RelativeTime, useClock } from "../../ui/time.tsx";
import { useMayEditConfig } from "../config/config-file.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { providerName } from "./provider-draft.ts";
import { ProviderForm } from "./provider-form.tsx";

const CREDENTIALS: Record<ProviderStatus["credential"], { tone: Tone; label: string }> = {
  missing: { tone: "neutral", label: "not set up" },
  untested: { tone: "neutral", label: "untested" },
  accepted: { tone: "good", label: "accepted" },
  rejected: { tone: "bad", label: "key rejected" },
};

export function ProviderList(): ReactNode {
  const query = useQuery(useTRPC().providers.list.queryOptions());
  const mayEdit = useMayEditConfig();
  const [editing, setEditing] = useState<string>();
  const [removing, setRemoving] = useState<string>();
  return (
    <Loaded query={query}>
      {({ items, revision }) => (
        <>
          <ul aria-label="Providers" className="divide-y rounded-lg border">
            {items
              .toSorted((a, b) => Number(b.configured) - Number(a.configured))
              .map((provider) => (
                <li key={provider.id} className="flex items-start gap-2 p-3">
                  <Health provider={provider} />
                  {mayEdit && provider.configured && (
                    <IconButton
                      label={`Remove ${provider.id}`}
                      icon={Trash2}
                      onClick={() => setRemoving(provider.id)}
                    />
                  )}
                  <Button onClick={() => setEditing(provider.id)}>
                    {provider.credential === "missing" ? "Set up" : "Test or edit"}
                    <span className="sr-only">{providerName(provider)}</span>
                  </Button>
                </li>
              ))}
          </ul>
          <div className="flex flex-wrap items-center gap-3">
            <Button icon={Plus} onClick={() => setEditing("")}>
              Add a server
            </Button>
            <p className="text-xs text-muted">
              Health is what each provider last answered to this gateway since it started.
            </p>
          </div>
          {editing !== undefined && (
            <Dialog title="Model provider" onClose={() => setEditing(undefined)}>
              <ProviderForm
                providers={items}
                revision={revision}
                initial={editing}
                onSaved={() => setEditing(undefined)}
              />
            </Dialog>
          )}
          {removing && <RemoveDialog id={removing} onClose={() => setRemoving(undefined)} />}
        </>
      )}
    </Loaded>
  );
}

function Health({ provider }: { provider: ProviderStatus }): ReactNode {
  const { tone, label } = CREDENTIALS[provider.credential];
  return (
    <div className="min-w-0 flex-1 space-y-0.5">
      <p className="flex items-center gap-2 font-medium">
        {providerName(provider)} <Badge tone={tone}>{label}</Badge>
      </p>
      <p className="text-muted">
        <Code>{provider.baseUrl}</Code>
      </p>
      {provider.listed.length > 0 && (
        <p className="wrap-anywhere text-muted">Models: {provider.listed.map(({ id }) => id).join(", ")}</p>
      )}
      {provider.configured && provider.problem && <p className="text-warn">{provider.problem}</p>}
      {provider.models.map((model) => (
        <ModelHealth key={model.model} {...model} />
      ))}
    </div>
  );
}

function ModelHealth({ model, lastSuccessAt, lastError, coolingUntil }: ProviderStatus["models"][number]): ReactNode {
  const cooling = useClock((now) => coolingUntil !== null && Date.parse(coolingUntil) > now);
  return (
    <div className="pt-1.5 text-xs">
      <p className="flex flex-wrap items-center gap-x-2">
        <Code>{model}</Code>
        {lastSuccessAt && (
          <span className="text-muted">
            last answered <RelativeTime at={lastSuccessAt} />
          </span>
        )}
        {cooling && <Badge tone="warn">cooling down</Badge>}
      </p>
      {lastError && <p className="wrap-anywhere text-bad">{lastError}</p>}
    </div>
  );
}

function RemoveDialog({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const form = useForm("provider.remove", {
    input: () => ({ id }),
    call: useTRPCClient().providers.remove.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Remove ${id}?`} submit="Remove" danger onClose={onClose}>
      <p> Its settings and key leave the config. Earlier revisions keep them, encrypted.</p>
    </FormDialog>
  );
}
