import { type EvalCase, MAX_REPEATS, startEvalInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Download, FlaskConical, Play, Trash2 } from "lucide-react";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button, IconButton } from "../../ui/button.tsx";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { plural } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ModelInput } from "../providers/model-input.tsx";
import { TaskPanel } from "../tasks/task-panel.tsx";
import { useVersions, versionOptions } from "../versions/use-versions.ts";
import { NewDraft } from "../versions/version-dialogs.tsx";
import { RunList } from "./run-list.tsx";
import { LiveToolsBox } from "./task-review.tsx";

const CaseDialog = lazy(() => import("./case-dialog.tsx"));

interface SetKey {
  agentId: string;
  set: string;
}

function checksOf({ expect, taskId }: EvalCase): string {
  const names = Object.keys(expect).map((name) => (name === "rubric" ? "rubric (model-judged)" : name));
  return names.join(", ") || (taskId ? "Model-judged, against its first reply" : "Only that it succeeds");
}

export function SetPage(key: SetKey): ReactNode {
  const { params, href, set: go } = useUrlState();
  const query = useQuery(useTRPC().evals.cases.queryOptions(key));
  const cases = query.data?.items ?? [];
  const [candidate, setCandidate] = useState<string>();
  const [removing, setRemoving] = useState<EvalCase>();
  const [removingAll, setRemovingAll] = useState(false);
  const exported = useAction("set.export", useTRPCClient().evals.export.mutate, {
    onDone({ text }) {
      const url = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
      Object.assign(document.createElement("a"), { href: url, download: `${key.set}.yaml` }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    },
  });
  const notices = exported.done?.output.notices.join("\n");
  const edited = cases.find(({ id }) => id === params.case);
  const columns: Column<EvalCase>[] = [
    {
      header: "Case",
      grow: true,
      cell: ({ id, name }) => (
        <Link href={href({ case: id })} className={ROW_TARGET}>
          {name || "Unnamed"}
        </Link>
      ),
    },
    { header: "Checks", from: "md", cell: (row) => <span className="text-muted">{checksOf(row)}</span> },
    {
      header: "Task",
      cell: ({ taskId }) =>
        taskId && (
          <span className="relative">
            <Link href={href({ id: taskId })}>Open</Link>
          </span>
        ),
    },
    {
      header: "Remove",
      end: true,
      cell: (row) => (
        <IconButton
          label={`Remove ${row.name}`}
          icon={Trash2}
          className="relative -my-1.5"
          onClick={() => setRemoving(row)}
        />
      ),
    },
  ];
  return (
    <Page title={key.set} summary={`${plural(cases.length, "case")} for ${key.agentId}`}>
      <div className="flex flex-wrap gap-2">
        <Button variant="primary" icon={Play} disabled={cases.length === 0} onClick={() => setCandidate("")}>
          Run…
        </Button>
        <NewDraft agentId={key.agentId} onSaved={setCandidate} />
        <ActionButton icon={Download} action={exported} input={key} disabled={cases.length === 0}>
          Export
        </ActionButton>
        <Button icon={Trash2} disabled={cases.length === 0} onClick={() => setRemovingAll(true)}>
          Remove the set
        </Button>
      </div>
      {notices && <Notice tone="warn">{notices}</Notice>}
      <Loaded query={query}>
        {({ items }) =>
          items.length > 0 ? (
            <Table label="Cases" columns={columns} rows={items} rowKey={(row) => row.id} />
          ) : (
            <Empty icon={FlaskConical} title="This set has no cases" />
          )
        }
      </Loaded>
      <RunList of={key} />
      {candidate !== undefined && <RunDialog {...key} draft={candidate} onClose={() => setCandidate(undefined)} />}
      {edited && (
        <Suspense>
          <CaseDialog key={edited.id} edited={edited} onClose={() => go({ case: "" })} />
        </Suspense>
      )}
      {removing && <RemoveDialog {...removing} onClose={() => setRemoving(undefined)} />}
      {removingAll && <RemoveSetDialog {...key} onClose={() => setRemovingAll(false)} />}
      <TaskPanel />
    </Page>
  );
}

function RemoveDialog({ id, name, onClose }: EvalCase & { onClose: () => void }): ReactNode {
  const call = useTRPCClient().evals.removeCase.mutate;
  const form = useForm("case.remove", { input: () => ({ id }), call, onDone: onClose });
  return (
    <FormDialog form={form} title="Remove the case" submit="Remove" danger onClose={onClose}>
      <p className="wrap-anywhere">“{name}” and its checks leave the set. Earlier runs keep their results.</p>
    </FormDialog>
  );
}

function RemoveSetDialog({ onClose, ...key }: SetKey & { onClose: () => void }): ReactNode {
  const call = useTRPCClient().evals.removeSet.mutate;
  const form = useForm("set.remove", { input: () => key, call, onDone: onClose });
  return (
    <FormDialog form={form} title={`Remove ${key.set}`} submit="Remove" danger onClose={onClose}>
      <p>Its cases and their checks are removed. Their tasks stay, and earlier runs keep their results.</p>
    </FormDialog>
  );
}

function RunDialog({ agentId, set, draft, onClose }: SetKey & { draft: string; onClose: () => void }): ReactNode {
  const versions = useVersions(agentId).data?.items ?? [];
  const options = versionOptions(versions);
  const tried = draft || (versions[0]?.draft ? versions[0].id : "");
  const form = useForm("set.run", {
    subject: `${agentId} ${set} ${draft}`,
    values: { candidate: tried || "current", baseline: tried ? "current" : "", repeats: "5", judge: "", live: false },
    schema: startEvalInput,
    input: ({ candidate, baseline, repeats, judge, live }) => ({
      agentId,
      set,
      candidate,
      baseline: baseline || undefined,
      repeats: Number(repeats),
      judge: judge || undefined,
      tools: live ? ("live" as const) : ("recorded" as const),
    }),
    call: useTRPCClient().evals.start.mutate,
    idempotent: true,
    onDone: ({ id }) => history.pushState(null, "", hrefOf("/evals", { run: id })),
  });
  return (
    <FormDialog form={form} title={`Run ${set}`} submit="Run" onClose={onClose}>
      <Field label="Candidate">
        <Select name="candidate" options={options} />
      </Field>
      <Field label="Baseline">
        <Select name="baseline" blank="None: run only the candidate" options={options} />
      </Field>
      <Field label="Repeats" hint="Each case is replayed this often on each version, on your budget.">
        <Input name="repeats" type="number" min={1} max={MAX_REPEATS} required />
      </Field>
      <Field label="Judge" hint="The model that judges by rubrics. By default, the agent's own.">
        <ModelInput name="judge" />
      </Field>
      <LiveToolsBox />
    </FormDialog>
  );
}
