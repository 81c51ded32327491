"use client";
import type { Person } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Plus, UserRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Field, Input } from "../../ui/field.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { useGateway, useTRPC } from "../gateway/api.ts";
import { AddPersonDialog } from "./person-dialogs.tsx";
import { PersonMenu } from "./person-menu.tsx";
import { useErasure } from "./use-erasure.ts";

const MOST_SHOWN = 200;

const COLUMNS: Column<Person>[] = [
  { header: "Name", grow: true, cell: (person) => <PersonName person={person} /> },
  {
    header: "Teams",
    from: "sm",
    cell: ({ teams }) => <p className="w-56 whitespace-normal wrap-anywhere">{rolesIn(teams)}</p>,
  },
  { header: "Signs in by", from: "md", cell: ({ issuer }) => (issuer ? "single sign-on" : "invitation") },
  { header: "Actions", end: true, cell: (person) => <PersonMenu person={person} /> },
];

function rolesIn(teams: Person["teams"]): ReactNode {
  return teams.map(({ name, role }) => `${name} (${role})`).join(", ") || <span className="text-muted">None</span>;
}

export function PeoplePage(): ReactNode {
  const people = useQuery(useTRPC().people.list.queryOptions());
  const [adding, setAdding] = useState(false);
  return (
    <Page
      title="People"
      summary="Each signs in as themselves, with the rights that their teams give."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
          Add a person
        </Button>
      }
    >
      <Loaded query={people}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={UserRound} title="Nobody has been added">
              Add a person and send them their link. With single sign-on, people appear here at their first sign-in.
            </Empty>
          ) : (
            <PeopleTable people={items} />
          )
        }
      </Loaded>
      {adding && <AddPersonDialog onClose={() => setAdding(false)} />}
    </Page>
  );
}

function PeopleTable({ people }: { people: Person[] }): ReactNode {
  const [search, setSearch] = useState("");
  const found = people.filter(({ name, email, teams }) =>
    [name, email, ...teams.map((team) => team.name)].join("\n").toLowerCase().includes(search.trim().toLowerCase()),
  );
  return (
    <>
      <Field label="Search people" hideLabel>
        <Input
          type="search"
          placeholder="Name, email or team"
          className="max-w-72"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </Field>
      <Table label="People" columns={COLUMNS} rows={found.slice(0, MOST_SHOWN)} rowKey={({ id }) => id} />
      {found.length === 0 && <p className="text-muted">Nobody matches.</p>}
      {found.length > MOST_SHOWN && (
        <p className="text-muted">
          These are the first {MOST_SHOWN} of {found.length}. Search for the others.
        </p>
      )}
    </>
  );
}

function PersonName({ person: { id, name, email, admin, leftAt } }: { person: Person }): ReactNode {
  const { you } = useGateway();
  const erasure = useErasure(id);
  const gone = erasure ? { under_way: "being erased", done: "erased" }[erasure] : "left";
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="truncate font-medium">{name}</span>
        {id === you.person?.id && <Badge tone="accent">you</Badge>}
        {leftAt ? <Badge tone="bad">{gone}</Badge> : admin && <Badge tone="warn">admin</Badge>}
      </p>
      <p className="truncate text-xs text-muted">{email}</p>
    </>
  );
}
