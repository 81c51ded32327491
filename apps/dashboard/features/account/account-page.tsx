"use client";
import { type Holder, isSignedInPerson } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Download, Link2, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, buttonStyle } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Facts, Page, Section } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useGateway, useTRPC } from "../gateway/api.ts";
import { useSignInMethods } from "../gateway/auth.ts";
import { CreateKeyDialog } from "../keys/create-key-dialog.tsx";
import { KeyTable } from "../keys/keys-page.tsx";
import { InviteDialog } from "../people/invite-dialog.tsx";
import { NotAPerson } from "./not-a-person.tsx";
import { SignIns } from "./sign-ins.tsx";

export function AccountPage(): ReactNode {
  const { you } = useGateway();
  const methods = useSignInMethods().data;
  const [linking, setLinking] = useState(false);
  const person = isSignedInPerson(you) ? you.person : undefined;
  const link = person && methods?.provider === null && (
    <Button icon={Link2} onClick={() => setLinking(true)}>
      Sign in another browser
    </Button>
  );
  return (
    <Page title="Your account" actions={link}>
      {person ? (
        <>
          <Facts facts={{ Name: person.name, Admin: person.admin && "Yes", Teams: teamsOf(person) }} />
          <SignIns personId={person.id} />
          <OwnKeys personId={person.id} keyDays={methods?.keyDays ?? null} />
          <OwnData personId={person.id} />
          {linking && <InviteDialog person={person} onClose={() => setLinking(false)} />}
        </>
      ) : (
        <NotAPerson />
      )}
    </Page>
  );
}

function teamsOf({ admin, teams }: Holder): ReactNode {
  if (teams.length === 0) return !admin && "None yet. Ask an admin to add you to one.";
  return teams.map(({ name, role }) => `${name} (${role})`).join(", ");
}

function OwnKeys(own: { personId: string; keyDays: number | null }): ReactNode {
  const keys = useInfiniteQuery(
    useTRPC().keys.list.infiniteQueryOptions({ personId: own.personId, limit: 50 }, BY_CURSOR),
  );
  const [creating, setCreating] = useState(false);
  const create = (
    <Button icon={Plus} onClick={() => setCreating(true)}>
      New key
    </Button>
  );
  return (
    <Section title="Your keys" action={create}>
      <p className="text-muted">
        A key acts as you, and never has more than your rights. For the command line, run{" "}
        <Code>muster login {location.origin}</Code>.
      </p>
      <Paged query={keys} empty={null}>
        {(items) => <KeyTable keys={items} />}
      </Paged>
      {creating && <CreateKeyDialog own={own} onClose={() => setCreating(false)} />}
    </Section>
  );
}

function OwnData({ personId }: { personId: string }): ReactNode {
  const download = (
    <a download href={hrefOf("/v1/people/export", { id: personId })} className={buttonStyle()}>
      <Download className="size-3.5" />
      Export
    </a>
  );
  return (
    <Section title="Your data" action={download}>
      <p className="text-muted">Your messages, tasks, files and memory, in one file. An admin can erase them.</p>
    </Section>
  );
}
