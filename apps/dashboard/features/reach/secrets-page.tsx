"use client";
import type { Secret } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { LockKeyhole, Pencil, Plus, ScrollText, Trash2 } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useAgentName } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { DeleteSecretDialog, EditSecretDialog, NewSecretDialog } from "./secret-dialogs.tsx";

const DIALOGS = { edit: EditSecretDialog, delete: DeleteSecretDialog };

const COLUMNS: Column<Secret>[] = [
  { header: "Name", grow: true, cell: (secret) => <SecretName secret={secret} /> },
  { header: "Agents", from: "md", cell: (secret) => <Agents secret={secret} /> },
  { header: "Last used", cell: (secret) => <LastUse secret={secret} /> },
  { header: "Actions", end: true, cell: (secret) => <SecretMenu secret={secret} /> },
];

export function SecretsPage(): ReactNode {
  const secrets = useInfiniteQuery(useTRPC().secrets.list.infiniteQueryOptions({}, BY_CURSOR));
  const [creating, setCreating] = useState(false);
  return (
    <Page
      title="Secrets"
      summary="Agents use these and never see them. A value goes only to its own hosts."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
          New secret
        </Button>
      }
    >
      <Paged
        query={secrets}
        empty={
          <Empty icon={LockKeyhole} title="No secret is stored">
            Add a token, and commands get a variable of its name that works at its hosts.
          </Empty>
        }
      >
        {(items) => <Table label="Secrets" columns={COLUMNS} rows={items} rowKey={({ name }) => name} />}
      </Paged>
      {creating && <NewSecretDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}

export function SecretName({ secret: { name, hosts, usableBy, teams } }: { secret: Secret }): ReactNode {
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="truncate font-mono font-medium">{name}</span>
        {teams.length > 0 && <Badge>{teams.length === 1 ? "1 team" : `${teams.length} teams`}</Badge>}
        {usableBy !== "owners" && <Badge tone="warn">{usableBy === "keys" ? "limited keys too" : "guests too"}</Badge>}
      </p>
      <p className="text-xs wrap-anywhere text-muted">{hosts.join(", ") || "No host"}</p>
    </>
  );
}

function Agents({ secret: { agents } }: { secret: Secret }): ReactNode {
  const nameOf = useAgentName();
  const names = agents.includes("*") ? "All" : agents.map(nameOf).join(", ");
  return (
    <p className="max-w-64 truncate" title={names}>
      {names || <span className="text-muted">None</span>}
    </p>
  );
}

export function LastUse({ secret: { lastUse } }: { secret: Secret }): ReactNode {
  const nameOf = useAgentName();
  if (!lastUse) return <span className="text-muted">never</span>;
  const where = `by ${nameOf(lastUse.by)}${lastUse.host ? ` at ${lastUse.host}` : ""}`;
  return (
    <>
      <RelativeTime at={lastUse.at} />
      <p className="max-w-28 truncate text-xs text-muted @lg:max-w-72" title={where}>
        {where}
      </p>
    </>
  );
}

function SecretMenu({ secret }: { secret: Secret }): ReactNode {
  const router = useRouter();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  return (
    <>
      <Menu
        label={`Actions for ${secret.name}`}
        items={[
          { label: "Edit…", icon: Pencil, run: () => setOpen("edit") },
          {
            label: "Show its history",
            icon: ScrollText,
            run: () => router.push(hrefOf("/audit", { target: secret.name })),
          },
          { label: "Delete…", icon: Trash2, run: () => setOpen("delete") },
        ]}
      />
      {OpenDialog && <OpenDialog secret={secret} onClose={() => setOpen(undefined)} />}
    </>
  );
}
