import type { VersionSummary } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Code } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { formatCost, formatDuration, formatTime, plural } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC } from "../gateway/api.ts";
import { shortId, versionHref } from "./use-versions.ts";
import { MakeCurrent, NewDraft, VersionChanges } from "./version-dialogs.tsx";

const successOf = ({ succeeded, tasks }: VersionSummary): string | null =>
  tasks > 0 ? `${Math.floor((100 * succeeded) / tasks)}% of ${tasks.toLocaleString()}` : null;
const costOf = ({ meanCost }: VersionSummary): string | null => (meanCost === null ? null : formatCost(meanCost));
const timeOf = ({ medianMs }: VersionSummary): string | null => (medianMs === null ? null : formatDuration(medianMs));
const feedbackOf = ({ good, bad }: VersionSummary): string | null =>
  good + bad > 0 ? `${good} good, ${bad} bad` : null;

function columnsFor(agentId: string): Column<VersionSummary>[] {
  return [
    {
      header: "Version",
      cell: ({ id, current, draft }) => (
        <>
          <Code>{shortId(id)}</Code> {current ? <Badge tone="accent">current</Badge> : draft && <Badge>draft</Badge>}
        </>
      ),
    },
    {
      header: "Changed",
      grow: true,
      cell: ({ id, changed }) => (
        <Link href={versionHref(agentId, id)} className={ROW_TARGET}>
          {changed.join(", ") || "The first"}
        </Link>
      ),
    },
    { header: "Succeeded", from: "sm", end: true, cell: (row) => successOf(row) ?? "—" },
    { header: "Mean cost", from: "md", end: true, cell: (row) => costOf(row) ?? "—" },
    { header: "Median time", from: "md", end: true, cell: (row) => timeOf(row) ?? "—" },
    { header: "Feedback", from: "md", end: true, cell: (row) => feedbackOf(row) ?? "—" },
    { header: "First seen", from: "sm", end: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
  ];
}

export function VersionHistory({ agentId }: { agentId: string }): ReactNode {
  const { params, set } = useUrlState();
  const query = useInfiniteQuery(useTRPC().versions.list.infiniteQueryOptions({ agentId }, BY_CURSOR));
  return (
    <Section title="Versions" action={<NewDraft agentId={agentId} onSaved={(version) => set({ version })} />}>
      <Paged query={query} empty={null}>
        {(items) => (
          <>
            <Table label="Versions" columns={columnsFor(agentId)} rows={items} rowKey={(row) => row.id} />
            {params.version && <VersionPanel agentId={agentId} id={params.version} listed={items} />}
          </>
        )}
      </Paged>
      <p className="text-muted">The figures are of real work that you can see, without replays.</p>
    </Section>
  );
}

function VersionPanel({ agentId, id, listed }: { agentId: string; id: string; listed: VersionSummary[] }): ReactNode {
  const { set } = useUrlState();
  const version = listed.find((each) => each.id === id);
  const tasks = (feedback?: string): string => hrefOf("/tasks", { version: id, feedback });
  const previous = version?.previous ?? null;
  return (
    <Dialog
      title={`${version?.draft ? "Draft" : "Version"} ${shortId(id)}`}
      place="right"
      onClose={() => set({ version: "" })}
    >
      <div className="flex flex-wrap gap-2">
        <MakeCurrent agentId={agentId} id={id} label={version?.draft ? "Roll it out…" : "Roll back to it…"} />
        <NewDraft agentId={agentId} from={id} onSaved={(saved) => set({ version: saved })} />
      </div>
      {version && (
        <Facts
          facts={{
            Id: <Code>{id}</Code>,
            "First seen": formatTime(version.createdAt),
            Tasks: version.tasks > 0 && <Link href={tasks()}>{plural(version.tasks, "task")}</Link>,
            Succeeded: successOf(version),
            "Mean cost": costOf(version),
            "Median time": timeOf(version),
            Feedback: version.bad > 0 ? <Link href={tasks("bad")}>{feedbackOf(version)}</Link> : feedbackOf(version),
          }}
        />
      )}
      <Section title={previous ? `Changes since ${shortId(previous)}` : "Its prompt files and settings"}>
        <VersionChanges from={previous} to={id} />
      </Section>
    </Dialog>
  );
}
