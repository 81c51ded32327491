import type { ConfigRevision } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { History, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { formatTime } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { toast } from "../../ui/toast.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ConfigChanges, ConfigConflict } from "./config-changes.tsx";

function columnsFor(current: string): Column<ConfigRevision>[] {
  return [
    {
      header: "Revision",
      cell: ({ revision }) => (
        <span className="tabular-nums">
          {revision} {revision === current && <Badge tone="accent">current</Badge>}
        </span>
      ),
    },
    {
      header: "Change",
      grow: true,
      cell: ({ revision, summary }) => (
        <Link href={hrefOf("/config", { view: "revisions", revision })} className={ROW_TARGET}>
          {summary}
        </Link>
      ),
    },
    {
      header: "Author",
      from: "sm",
      cell: ({ author, authorId }) => <span title={authorId ?? undefined}>{author}</span>,
    },
    { header: "When", end: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
  ];
}

export function Revisions({ current }: { current: string }): ReactNode {
  const { revision } = useUrlState().params;
  const query = useInfiniteQuery(useTRPC().config.revisions.infiniteQueryOptions({}, BY_CURSOR));
  const listed = query.data?.pages.flatMap((page) => page.items).find((each) => each.revision === revision);
  return (
    <>
      <Paged
        query={query}
        empty={
          <Empty icon={History} title="No revisions yet">
            Each change to an agent, a provider or the config is kept here.
          </Empty>
        }
      >
        {(items) => (
          <Table label="Revisions" columns={columnsFor(current)} rows={items} rowKey={(row) => row.revision} />
        )}
      </Paged>
      {current !== "0" && (
        <p className="text-muted">
          Before the first change there was{" "}
          <Link href={hrefOf("/config", { view: "revisions", revision: "0" })}>revision 0, the defaults</Link>.
        </p>
      )}
      {revision && <RevisionPanel key={revision} revision={revision} listed={listed} current={current} />}
    </>
  );
}

interface PanelProps {
  revision: string;
  /** Absent for a link to a revision on a page that has not been loaded. */
  listed: ConfigRevision | undefined;
  current: string;
}

function RevisionPanel({ revision, listed, current }: PanelProps): ReactNode {
  const { set } = useUrlState();
  const close = (): void => set({ revision: "" });
  const [seen, setSeen] = useState(current);
  const rollback = useAction("config.rollback", useTRPCClient().config.rollback.mutate, {
    onDone() {
      toast(`Rolled back to revision ${revision}`);
      close();
    },
  });
  return (
    <Dialog title={`Revision ${revision}`} place="right" onClose={close}>
      {listed && (
        <Facts
          facts={{
            Change: listed.summary,
            Author: listed.author,
            When: formatTime(listed.createdAt),
          }}
        />
      )}
      <Section title={revision === "0" ? "What a rollback to the defaults changes" : "What it changed"}>
        <div className="*:max-h-none">
          <ConfigChanges revision={revision} from={revision === "0" ? current : undefined} />
        </div>
      </Section>
      {seen !== current && rollback.done === undefined && !rollback.busy ? (
        <ConfigConflict seen={seen} current={current}>
          <Button onClick={() => setSeen(current)}>I have seen it</Button>
        </ConfigConflict>
      ) : (
        revision !== current && (
          <div className="flex flex-wrap items-center gap-3">
            <ActionButton icon={Undo2} action={rollback} input={{ revision, baseRevision: seen }}>
              Roll back to this revision
            </ActionButton>
            <p className="text-xs text-muted">Undoes every later change, as a new revision.</p>
          </div>
        )
      )}
    </Dialog>
  );
}
