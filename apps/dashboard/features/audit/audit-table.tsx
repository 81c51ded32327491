import type { AuditEntry as StoredEntry, AuditOutcome } from "@muster/protocol";
import { type ReactNode, useState } from "react";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Code, JsonBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { formatTime, words } from "../../ui/format.ts";
import { Link } from "../../ui/link.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { SessionLink } from "../sessions/session-link.tsx";

/** As it arrives: tRPC types an `unknown` field as optional. */
type AuditEntry = Omit<StoredEntry, "arguments"> & { arguments?: unknown };

const TONES: Record<AuditOutcome, Tone> = {
  ok: "good",
  error: "bad",
  denied: "bad",
  interrupted: "warn",
  dry_run: "neutral",
  replayed: "neutral",
};

function Outcome({ entry: { outcome } }: { entry: AuditEntry }): ReactNode {
  return <Badge tone={TONES[outcome]}>{words(outcome)}</Badge>;
}

export function AuditTable({ entries }: { entries: AuditEntry[] }): ReactNode {
  const [open, setOpen] = useState<AuditEntry>();
  const columns: Column<AuditEntry>[] = [
    { header: "Time", from: "md", cell: ({ at }) => <span className="text-muted tabular-nums">{formatTime(at)}</span> },
    {
      header: "Action",
      cell: (entry) => (
        <button type="button" className={ROW_TARGET} onClick={() => setOpen(entry)}>
          {entry.action}
        </button>
      ),
    },
    {
      header: "Target",
      grow: true,
      cell: ({ target, reason }) => (
        <p className="truncate">
          <Code>{target}</Code>
          {reason && <span className="ml-2 text-muted">{reason}</span>}
        </p>
      ),
    },
    { header: "Actor", from: "sm", cell: ({ actor }) => <p className="max-w-52 truncate">{actor}</p> },
    { header: "Agent", from: "lg", cell: ({ agentId }) => agentId },
    { header: "Outcome", cell: (entry) => <Outcome entry={entry} /> },
  ];
  return (
    <>
      <Table label="Audit entries" columns={columns} rows={entries} rowKey={(entry) => entry.id} />
      {open && <EntryPanel entry={open} onClose={() => setOpen(undefined)} />}
    </>
  );
}

function EntryPanel({ entry, onClose }: { entry: AuditEntry; onClose: () => void }): ReactNode {
  return (
    <Dialog place="right" title={entry.action} onClose={onClose}>
      <Facts
        facts={{
          Outcome: <Outcome entry={entry} />,
          Reason: entry.reason,
          Target: <ExactText text={entry.target} />,
          Time: formatTime(entry.at),
          Actor: `${entry.actor} (${entry.actorKind})`,
          For: entry.asker && <Code>{entry.asker}</Code>,
          Key: entry.keyId && <Code>{entry.keyId}</Code>,
          Agent: entry.agentId,
          Session: entry.sessionKey && <SessionLink sessionKey={entry.sessionKey} />,
          Task: entry.taskId && (
            <Link href={hrefOf("/tasks", { id: entry.taskId })}>
              <Code>{entry.taskId}</Code>
            </Link>
          ),
        }}
      />
      {entry.arguments != null && (
        <Section title="Arguments, redacted">
          <JsonBlock label="arguments" value={entry.arguments} />
        </Section>
      )}
    </Dialog>
  );
}
