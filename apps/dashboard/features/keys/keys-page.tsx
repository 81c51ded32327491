"use client";
import type { ApiKey } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { Ban, Plus, RefreshCw, ScrollText, SquareTerminal } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime, useClock } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useGateway, useMay, useTRPC } from "../gateway/api.ts";
import { CreateKeyDialog } from "./create-key-dialog.tsx";
import { RevokeDialog, RotateDialog } from "./key-dialogs.tsx";

const DIALOGS = { rotate: RotateDialog, revoke: RevokeDialog };
const NEVER = <span className="text-muted">never</span>;

const COLUMNS: Column<ApiKey>[] = [
  { header: "Name", grow: true, cell: (key) => <KeyName apiKey={key} /> },
  { header: "Role", cell: ({ role }) => role },
  { header: "Key", from: "lg", cell: ({ prefix }) => <Code>{prefix}…</Code> },
  {
    header: "Last used",
    from: "md",
    cell: ({ lastUsedAt }) => (lastUsedAt ? <RelativeTime at={lastUsedAt} /> : NEVER),
  },
  { header: "Expires", from: "sm", cell: ({ expiresAt }) => (expiresAt ? <RelativeTime at={expiresAt} /> : NEVER) },
  { header: "Actions", end: true, cell: (key) => <KeyMenu apiKey={key} /> },
];

export function KeysPage(): ReactNode {
  const keys = useInfiniteQuery(useTRPC().keys.list.infiniteQueryOptions({ limit: 50 }, BY_CURSOR));
  const [creating, setCreating] = useState(false);
  return (
    <Page
      title="Keys"
      summary="Give each program only what it needs."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
          New key
        </Button>
      }
    >
      <Paged query={keys} empty={<KeyTable keys={[]} />}>
        {(items) => <KeyTable keys={items} />}
      </Paged>
      {creating && <CreateKeyDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}

export function KeyTable({ keys }: { keys: ApiKey[] }): ReactNode {
  return <Table label="Keys" columns={COLUMNS} rows={keys} rowKey={(key) => key.id} />;
}

function Owner({ personId }: { personId: string }): ReactNode {
  const { data } = useQuery(useTRPC().people.directory.queryOptions());
  const owner = data?.people.find(({ id }) => id === personId);
  return data && <span className="truncate text-muted">of {owner?.name ?? "someone who has left"}</span>;
}

function useEnded({ revokedAt, expiresAt }: ApiKey): "revoked" | "expired" | false {
  return useClock((now) => (revokedAt ? "revoked" : expiresAt !== null && Date.parse(expiresAt) <= now && "expired"));
}

function limitOf(noun: string, list: string[] | null): string {
  if (list === null) return `all ${noun}`;
  return list.length === 0 ? `no ${noun}` : `${noun}: ${list.join(", ")}`;
}

function KeyName({ apiKey }: { apiKey: ApiKey }): ReactNode {
  const { id, name, role, agents, tools, sessions, hostExec, personId } = apiKey;
  const { you } = useGateway();
  const ended = useEnded(apiKey);
  const limits = [
    limitOf("agents", agents),
    role !== "viewer" && limitOf("tools", tools),
    sessions?.length && limitOf("sessions", sessions),
  ];
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="truncate font-medium">{name}</span>
        {personId && personId !== you.person?.id && <Owner personId={personId} />}
        {id === you.id && <Badge tone="accent">you</Badge>}
        {ended ? <Badge tone="bad">{ended}</Badge> : hostExec && <Badge tone="warn">host shell</Badge>}
      </p>
      <p className="text-xs wrap-anywhere text-muted">{limits.filter(Boolean).join(" · ")}</p>
    </>
  );
}

function KeyMenu({ apiKey }: { apiKey: ApiKey }): ReactNode {
  const router = useRouter();
  const isAdmin = useMay("administer");
  const ended = useEnded(apiKey);
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  return (
    <>
      <Menu
        label={`Actions for ${apiKey.name}`}
        items={[
          isAdmin &&
            !ended && {
              label: "What it may call",
              icon: SquareTerminal,
              run: () =>
                router.push(hrefOf("/tools", { view: "explain", keyId: apiKey.id, agentId: apiKey.agents?.[0] })),
            },
          isAdmin && {
            label: "What it has done",
            icon: ScrollText,
            run: () => router.push(hrefOf("/audit", { keyId: apiKey.id })),
          },
          !ended && { label: "Rotate…", icon: RefreshCw, run: () => setOpen("rotate") },
          !ended && { label: "Revoke…", icon: Ban, run: () => setOpen("revoke") },
        ]}
      />
      {OpenDialog && <OpenDialog apiKey={apiKey} onClose={() => setOpen(undefined)} />}
    </>
  );
}
