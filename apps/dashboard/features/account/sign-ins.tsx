import type { SignIn } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import Bowser from "bowser";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge } from "../../ui/badge.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const METHODS = {
  key: "With a key",
  link: "With a key's link",
  invitation: "By invitation",
  provider: "By single sign-on",
};

export function SignIns({ personId }: { personId: string }): ReactNode {
  const signIns = useQuery(useTRPC().people.signIns.queryOptions({ id: personId }));
  const end = useAction("signIn.end", useTRPCClient().people.endSignIn.mutate);
  const columns: Column<SignIn>[] = [
    { header: "Browser", grow: true, cell: (signIn) => <Origin signIn={signIn} /> },
    { header: "Began", from: "sm", cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
    { header: "Expires", from: "sm", cell: ({ expiresAt }) => <RelativeTime at={expiresAt} /> },
    {
      header: "Actions",
      end: true,
      cell: ({ id, current }) =>
        !current && (
          <ActionButton action={end} input={{ personId, id }}>
            End
          </ActionButton>
        ),
    },
  ];
  const others = signIns.data?.items.filter(({ current }) => !current) ?? [];
  const endAll = others.length > 1 && (
    <ActionButton action={end} input={{ personId }} variant="danger">
      End all {others.length}
    </ActionButton>
  );
  return (
    <Section title="Sign-ins" action={endAll}>
      <Loaded query={signIns}>
        {({ items }) =>
          items.length === 0 ? (
            <p className="text-muted">No browser is signed in.</p>
          ) : (
            <Table label="Sign-ins" columns={columns} rows={items} rowKey={({ id }) => id} />
          )
        }
      </Loaded>
    </Section>
  );
}

function browserName(userAgent: string | null): string {
  const parsed = userAgent ? Bowser.parse(userAgent) : null;
  return [parsed?.browser.name || "A program", parsed?.os.name].filter(Boolean).join(" on ");
}

function Origin({ signIn: { method, address, userAgent, current } }: { signIn: SignIn }): ReactNode {
  if (!method) return <p className="font-medium">A sign-in link that has not been used</p>;
  return (
    <>
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="truncate font-medium" title={userAgent ?? undefined}>
          {browserName(userAgent)}
        </span>
        {current && <Badge tone="accent">this browser</Badge>}
      </p>
      <p className="text-xs wrap-anywhere text-muted">
        {METHODS[method]}, from {address}
      </p>
    </>
  );
}
