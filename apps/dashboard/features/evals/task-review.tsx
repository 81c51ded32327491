import { isFinal, replayInput, type Task } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Eye, FlaskConical, Repeat } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button, buttonStyle } from "../../ui/button.tsx";
import { Checkbox, Field, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Link } from "../../ui/link.tsx";
import { Section } from "../../ui/page.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useMay, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { TaskPromptsPanel } from "../sessions/model-view-panel.tsx";
import { FeedbackList, Rate, useFeedback } from "../tasks/feedback.tsx";
import { useVersions, versionOptions } from "../versions/use-versions.ts";

export function LiveToolsBox(): ReactNode {
  return (
    <Checkbox
      name="live"
      label="Run the tools"
      hint="They work in a folder of their own, but what they send is really sent. Otherwise they are answered from the record."
    />
  );
}

/** What can be done about a task's reply. */
export function TaskReview({ task }: { task: Task }): ReactNode {
  const given = useFeedback({ taskId: task.id });
  const [mayRate, mayOperate] = [useMay("start"), useMay("operate")];
  const [open, setOpen] = useState<"replay" | "prompts">();
  const close = (): void => setOpen(undefined);
  if (task.kind === "tool" || !isFinal(task.status) || (!mayRate && given.length === 0)) return null;
  // An incognito task has no title, and the ledger keeps nothing of it.
  const isKept = mayOperate && task.title !== "" && task.model !== null;
  return (
    <Section title="Review">
      <div className="flex flex-wrap items-center gap-2 empty:hidden">
        {mayRate && <Rate taskId={task.id} given={given} />}
        {isKept && (
          <Button icon={Eye} onClick={() => setOpen("prompts")}>
            What its model saw
          </Button>
        )}
        {isKept && task.kind !== "replay" && (
          <>
            <Button icon={Repeat} onClick={() => setOpen("replay")}>
              Replay…
            </Button>
            <AsCase taskId={task.id} />
          </>
        )}
      </div>
      <FeedbackList given={given} />
      {open === "prompts" && <TaskPromptsPanel id={task.id} onClose={close} />}
      {open === "replay" && <ReplayDialog task={task} onClose={close} />}
    </Section>
  );
}

function AsCase({ taskId }: { taskId: string }): ReactNode {
  const cases = useQuery(useTRPC().evals.cases.queryOptions({ taskId }));
  const add = useAction("case.add", useTRPCClient().evals.addCase.mutate, { onDone: () => cases.refetch() });
  if (!cases.data) return null;
  const [known] = cases.data.items;
  return known ? (
    <Link href={hrefOf("/evals", { agentId: known.agentId, set: known.set })} className={buttonStyle()}>
      <FlaskConical className="size-3.5" />
      Open its set
    </Link>
  ) : (
    <ActionButton icon={FlaskConical} action={add} input={{ taskId }}>
      Make it a case
    </ActionButton>
  );
}

function ReplayDialog({ task, onClose }: { task: Task; onClose: () => void }): ReactNode {
  const { set } = useUrlState();
  const options = versionOptions(useVersions(task.agentId).data?.items ?? []);
  if (task.version) options.splice(1, 0, { value: "original", label: "The version that it had" });
  const form = useForm("task.replay", {
    subject: task.id,
    values: { version: "current", live: false },
    schema: replayInput,
    input: ({ version, live }) => ({ id: task.id, version, tools: live ? ("live" as const) : ("recorded" as const) }),
    call: useTRPCClient().tasks.replay.mutate,
    idempotent: true,
    onDone({ taskId }) {
      onClose();
      set({ id: taskId });
    },
  });
  return (
    <FormDialog form={form} title="Replay the task" submit="Replay" onClose={onClose}>
      <Field label="Version">
        <Select name="version" options={options} />
      </Field>
      <LiveToolsBox />
    </FormDialog>
  );
}
