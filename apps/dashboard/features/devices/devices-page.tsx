"use client";
import type { Device } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Ban, MonitorSmartphone, Plus, SlidersHorizontal } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { GrantDialog, RevokeDialog } from "./device-dialogs.tsx";
import { InviteDialog } from "./invite-dialog.tsx";

const DIALOGS = { grant: GrantDialog, revoke: RevokeDialog };

const COLUMNS: Column<Device>[] = [
  { header: "Name", grow: true, cell: (device) => <DeviceName device={device} /> },
  { header: "Paired from", from: "md", cell: ({ address }) => <Code>{address}</Code> },
  { header: "Paired", from: "sm", cell: ({ pairedAt }) => <RelativeTime at={pairedAt} /> },
  { header: "Actions", end: true, cell: (device) => <DeviceActions device={device} /> },
];

export function DevicesPage(): ReactNode {
  const devices = useInfiniteQuery(useTRPC().devices.list.infiniteQueryOptions({ limit: 50 }, BY_CURSOR));
  const invite = useAction("device.invite", useTRPCClient().devices.invite.mutate);
  return (
    <Page
      title="Devices"
      summary="Phones and computers that agents reach with node.invoke."
      actions={
        <ActionButton variant="primary" icon={Plus} action={invite} input={{ origin }}>
          Pair a device
        </ActionButton>
      }
    >
      <Paged
        query={devices}
        empty={
          <Empty icon={MonitorSmartphone} title="No device is paired">
            Any browser can be one. It does nothing until you approve it, command by command.
          </Empty>
        }
      >
        {(items) => <Table label="Devices" columns={COLUMNS} rows={items} rowKey={(device) => device.id} />}
      </Paged>
      {invite.done && <InviteDialog invite={invite.done.output} onClose={invite.reset} />}
    </Page>
  );
}

function DeviceName({ device: { name, online, approvedAt, commands, agents } }: { device: Device }): ReactNode {
  const users = agents === null ? "all agents" : agents.join(", ") || "no agent";
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="truncate font-medium">{name}</span>
        <Badge tone={online ? "good" : "neutral"}>{online ? "online" : "offline"}</Badge>
        {!approvedAt && <Badge tone="warn">waiting for approval</Badge>}
      </p>
      {approvedAt && (
        <p className="text-xs wrap-anywhere text-muted">
          {commands.join(", ") || "no commands"} · {users}
        </p>
      )}
    </>
  );
}

function DeviceActions({ device }: { device: Device }): ReactNode {
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  return (
    <div className="flex justify-end gap-1">
      {!device.approvedAt && <Button onClick={() => setOpen("grant")}>Approve…</Button>}
      <Menu
        label={`Actions for ${device.name}`}
        items={[
          device.approvedAt !== null && {
            label: "Change grants…",
            icon: SlidersHorizontal,
            run: () => setOpen("grant"),
          },
          { label: "Revoke…", icon: Ban, run: () => setOpen("revoke") },
        ]}
      />
      {OpenDialog && <OpenDialog device={device} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
