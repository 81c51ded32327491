"use client";
import type { Team } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Pencil, Plus, Trash2, UserMinus, UserPlus, UsersRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Page, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { useAgentName } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { AddMemberDialog, type Member, MemberRoleDialog, RemoveMemberDialog } from "./member-dialogs.tsx";
import { EditTeamDialog, NewTeamDialog, RemoveTeamDialog } from "./team-dialogs.tsx";

const TEAM_DIALOGS = { add: AddMemberDialog, edit: EditTeamDialog, remove: RemoveTeamDialog };
const MEMBER_DIALOGS = { role: MemberRoleDialog, remove: RemoveMemberDialog };
const FIRST_SHOWN = 10;

export function TeamsPage(): ReactNode {
  const teams = useInfiniteQuery(useTRPC().teams.list.infiniteQueryOptions({ limit: 20 }, BY_CURSOR));
  const [creating, setCreating] = useState(false);
  return (
    <Page
      title="Teams"
      summary="A team gives its people a role on its agents."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
          New team
        </Button>
      }
    >
      <Paged
        query={teams}
        empty={
          <Empty icon={UsersRound} title="There is no team">
            Make one, give it agents, and add people to it.
          </Empty>
        }
      >
        {(items) => items.map((team) => <TeamSection key={team.id} team={team} />)}
      </Paged>
      {creating && <NewTeamDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}

function TeamSection({ team }: { team: Team }): ReactNode {
  const nameOf = useAgentName();
  const [open, setOpen] = useState<keyof typeof TEAM_DIALOGS>();
  const [whole, setWhole] = useState(false);
  const OpenDialog = open && TEAM_DIALOGS[open];
  const { name, agents, members } = team;
  const shown = whole ? members : members.slice(0, FIRST_SHOWN);
  const columns: Column<Member>[] = [
    { header: "Person", grow: true, cell: (member) => <MemberName member={member} /> },
    { header: "Role", cell: ({ role }) => role },
    { header: "Actions", end: true, cell: (member) => <MemberMenu team={team} member={member} /> },
  ];
  const menu = (
    <Menu
      label={`Actions for ${name}`}
      items={[
        { label: "Add a person…", icon: UserPlus, run: () => setOpen("add") },
        { label: "Edit…", icon: Pencil, run: () => setOpen("edit") },
        { label: "Remove…", icon: Trash2, run: () => setOpen("remove") },
      ]}
    />
  );
  return (
    <Section title={name} action={menu}>
      <p className="-mt-3 wrap-anywhere text-muted">
        {agents.length > 0 ? `Agents: ${agents.map(nameOf).join(", ")}` : "It has no agent yet, so it gives nothing."}
      </p>
      {members.length > 0 ? (
        <Table label={`People in ${name}`} columns={columns} rows={shown} rowKey={({ id }) => id} />
      ) : (
        <p className="rounded-lg border p-3 text-muted">Nobody is in it.</p>
      )}
      {shown.length < members.length && (
        <Button variant="ghost" onClick={() => setWhole(true)}>
          Show all {members.length}
        </Button>
      )}
      {OpenDialog && <OpenDialog team={team} onClose={() => setOpen(undefined)} />}
    </Section>
  );
}

function MemberName({ member: { name, fromProvider } }: { member: Member }): ReactNode {
  return (
    <p className="flex flex-wrap items-center gap-x-2">
      <span className="truncate font-medium">{name}</span>
      {fromProvider && <Badge>from a group</Badge>}
    </p>
  );
}

function MemberMenu({ team, member }: { team: Team; member: Member }): ReactNode {
  const [open, setOpen] = useState<keyof typeof MEMBER_DIALOGS>();
  const OpenDialog = open && MEMBER_DIALOGS[open];
  return (
    <>
      <Menu
        label={`Actions for ${member.name} in ${team.name}`}
        items={[
          { label: "Change role…", icon: Pencil, run: () => setOpen("role") },
          { label: "Take out of the team…", icon: UserMinus, run: () => setOpen("remove") },
        ]}
      />
      {OpenDialog && <OpenDialog team={team} member={member} onClose={() => setOpen(undefined)} />}
    </>
  );
}
