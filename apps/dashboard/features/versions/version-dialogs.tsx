import { saveDraftInput, THINKING_LEVELS, type ThinkingLevel, type Version, VERSION_FILES } from "@muster/protocol";
import { useQuery, useQueryClient } from "@tanstack/react-query";
import { FilePen } from "lucide-react";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Field, Select, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { Failure, Loading } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { useMay, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ModelInput } from "../providers/model-input.tsx";
import { shortId, useVersions } from "./use-versions.ts";

const VersionDiff = lazy(() => import("./version-diff.tsx"));

export function VersionChanges(props: { from: string | null; to: string }): ReactNode {
  return (
    <Suspense fallback={<Loading />}>
      <VersionDiff {...props} />
    </Suspense>
  );
}

/** A control's name has no dots. */
const controlOf = (file: string): string => file.replace(".md", "");

const textOf = ({ files }: Version, name: string): string => files.find((file) => file.name === name)?.text ?? "";

interface DraftProps {
  agentId: string;
  /** The version to begin with. By default, the current one. */
  from?: string;
  onSaved: (id: string) => void;
}

export function NewDraft(props: DraftProps): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button icon={FilePen} onClick={() => setOpen(true)}>
        {props.from ? "New draft from it" : "New draft"}
      </Button>
      {open && <LoadDraft {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function LoadDraft(props: DraftProps & { onClose: () => void }): ReactNode {
  const versions = useVersions(props.agentId);
  const id = versions.data?.items.find(({ current }) => current)?.id ?? "";
  const { get } = useTRPC().versions;
  const current = useQuery(get.queryOptions({ id }, { enabled: id !== "" }));
  const start = useQuery(get.queryOptions({ id: props.from ?? id }, { enabled: id !== "" }));
  if (current.data && start.data) return <DraftDialog {...props} current={current.data} start={start.data} />;
  const error = versions.error ?? current.error ?? start.error;
  return (
    error && (
      <Dialog title="New draft" onClose={props.onClose}>
        <Failure error={error} />
      </Dialog>
    )
  );
}

function DraftDialog({
  agentId,
  from,
  current,
  start,
  onSaved,
  onClose,
}: DraftProps & { current: Version; start: Version; onClose: () => void }): ReactNode {
  const [queries, trpc] = [useQueryClient(), useTRPC()];
  const values: Record<string, string> = {
    ...Object.fromEntries(VERSION_FILES.map((name) => [controlOf(name), textOf(start, name)])),
    model: start.model ?? "",
    thinking: start.thinking,
  };
  const form = useForm("version.draft", {
    subject: `${agentId} ${from ?? ""}`,
    values,
    draft: "memory",
    schema: saveDraftInput,
    input: (typed) => ({
      agentId,
      // A file that is left alone keeps its real bytes, where this page has masks.
      files: Object.fromEntries(
        VERSION_FILES.flatMap((name) =>
          typed[controlOf(name)] === textOf(current, name) ? [] : [[name, typed[controlOf(name)]]],
        ),
      ),
      model: typed.model || undefined,
      thinking: typed.thinking as ThinkingLevel,
    }),
    call: useTRPCClient().versions.draft.mutate,
    async onDone({ id }) {
      await queries.invalidateQueries(trpc.versions.list.pathFilter());
      onClose();
      if (id === current.id) toast("Nothing differs from the current version", "bad");
      else onSaved(id);
    },
  });
  return (
    <FormDialog form={form} title="New draft" submit="Save the draft" wide onClose={onClose}>
      <p className="text-muted">A draft can be replayed and compared. The agent stays as it is.</p>
      {VERSION_FILES.map((name) => (
        <Field key={name} label={name}>
          <Textarea name={controlOf(name)} className="font-mono text-xs leading-5" />
        </Field>
      ))}
      <div className="grid grid-cols-[2fr_1fr] gap-3">
        <Field label="Model">
          <ModelInput name="model" />
        </Field>
        <Field label="Thinking">
          <Select name="thinking" options={THINKING_LEVELS} />
        </Field>
      </div>
    </FormDialog>
  );
}

/** For admins, and only while the version is not the current one. */
export function MakeCurrent({ agentId, id, label }: { agentId: string; id: string; label: string }): ReactNode {
  const current = useVersions(agentId).data?.items.find((each) => each.current)?.id;
  /** The version that was current when the changes were shown. */
  const [seen, setSeen] = useState<string>();
  if (!useMay("administer") || !current) return null;
  return (
    <>
      {current !== id && (
        <Button variant="primary" onClick={() => setSeen(current)}>
          {label}
        </Button>
      )}
      {seen && <MakeCurrentDialog id={id} seen={seen} onClose={() => setSeen(undefined)} />}
    </>
  );
}

function MakeCurrentDialog({ id, seen, onClose }: { id: string; seen: string; onClose: () => void }): ReactNode {
  const form = useForm("version.makeCurrent", {
    input: () => ({ id, baseRevision: seen }),
    call: useTRPCClient().versions.makeCurrent.mutate,
    onDone({ left }) {
      toast(
        left.length > 0 ? `Done, apart from its ${left.join(" and ")}` : `${shortId(id)} is now the current version`,
      );
      onClose();
    },
  });
  return (
    <FormDialog
      form={form}
      title={`Make ${shortId(id)} the current version`}
      submit="Make it current"
      wide
      onClose={onClose}
    >
      <Notice>Prompt files, model and thinking level change at once. Skills and tools stay as they are.</Notice>
      <VersionChanges from={seen} to={id} />
    </FormDialog>
  );
}
