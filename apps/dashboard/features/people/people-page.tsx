"use client";
import type { Person } from "@muster/protocol";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Plus, UserRound } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button } from "../../ui/button.tsx";
import { Field, Input } from "../../ui/field.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { useGateway, useTRPC } from "../gateway/api.ts";
import { AddPersonDialog } from "./person-dialogs.tsx";
import { PersonMenu } from "./person-menu.tsx";
import { useErasure } from "./use-erasure.ts";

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
      <PeopleTable />
      {adding && <AddPersonDialog onClose={() => setAdding(false)} />}
    </Page>
  );
}

function PeopleTable(): ReactNode {
  const [search, setSearch] = useState("");
  const people = useInfiniteQuery(
    useTRPC().people.list.infiniteQueryOptions({ search }, { ...BY_CURSOR, placeholderData: keepPreviousData }),
  );
  if (!search && !people.isPlaceholderData && people.data?.pages[0]?.items.length === 0) {
    return (
      <Empty icon={UserRound} title="Nobody has been added">
        Add a person and send them their link. With single sign-on, people appear here at their first sign-in.
      </Empty>
    );
  }
  return (
    <>
      <Field label="Search people" hideLabel>
        <Input
          type="search"
          placeholder="Name, email or team"
          className="max-w-72"
          maxLength={200}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </Field>
      <Paged query={people} empty={<p className="text-muted">Nobody matches.</p>}>
        {(items) => <Table label="People" columns={COLUMNS} rows={items} rowKey={({ id }) => id} />}
      </Paged>
    </>
  );
}

function PersonName({ person: { id, name, email, admin, leftAt } }: { person: Person }): ReactNode {
  const { you } = useGateway();
  const erasure = useErasure({ id, leftAt });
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
