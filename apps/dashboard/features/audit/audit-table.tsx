import type { AuditEntry as StoredEntry, AuditOutcome } from "@muster/protocol";
import { type ReactNode, useState } from "react";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { JsonBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { formatTime, words } from "../../ui/format.ts";
import { Facts, Section } from "../../ui/page.tsx";
import { type Column, ROW_TARGET, Table } from "../../ui/table.tsx";
import { SessionLink } from "../sessions/session-link.tsx";
import { TaskLink } from "../tasks/task-link.tsx";

/** As it arrives: tRPC types an `unknown` field as optional. */
export type AuditEntry = Omit<StoredEntry, "arguments"> & { arguments?: unknown };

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

function whoOf({ actorName, askerName }: AuditEntry): string {
  return askerName ? `${actorName}, for ${askerName}` : actorName;
}

const ACTOR_KINDS: Record<AuditEntry["actorKind"], string> = {
  sender: "a chat sender",
  key: "a key",
  person: "signed in",
  session: "an agent",
  device: "a device",
  system: "the gateway",
  anonymous: "not let in",
};

export function AuditTable({ entries }: { entries: AuditEntry[] }): ReactNode {
  const [open, setOpen] = useState<AuditEntry>();
  const columns: Column<AuditEntry>[] = [
    { header: "Time", from: "md", cell: ({ at }) => <span className="text-muted tabular-nums">{formatTime(at)}</span> },
    { header: "Action", from: "sm", cell: ({ action }) => action },
    {
      header: "What",
      grow: true,
      cell: (entry) => (
        <>
          <button type="button" className={ROW_TARGET} onClick={() => setOpen(entry)}>
            <span className="text-muted @lg:hidden">{entry.summary && `${entry.action} `}</span>
            {entry.summary || entry.action}
          </button>
          {entry.reason && <p className="truncate text-xs text-muted">{entry.reason}</p>}
          <p className="text-xs wrap-anywhere text-muted @3xl:hidden">
            {formatTime(entry.at)} · {whoOf(entry)}
          </p>
        </>
      ),
    },
    { header: "Actor", from: "md", cell: (entry) => <p className="max-w-64 truncate">{whoOf(entry)}</p> },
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
          What: entry.summary && <ExactText text={entry.summary} />,
          Time: formatTime(entry.at),
          Actor: `${entry.actorName} (${ACTOR_KINDS[entry.actorKind]})`,
          For: entry.askerName,
          Key: entry.keyName,
          Agent: entry.agentId,
          Session: entry.sessionKey && <SessionLink sessionKey={entry.sessionKey} />,
          Task: entry.taskId && <TaskLink id={entry.taskId} />,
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
