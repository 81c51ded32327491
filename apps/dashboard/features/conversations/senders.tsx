import type { Sender } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Section } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { LinkedSenders } from "./linked-senders.tsx";

export function Senders(): ReactNode {
  return (
    <>
      <Group title="Pairing requests" approved={false}>
        A stranger who writes is given a code that lasts an hour. Anyone can choose a name, so approve only a code that
        its owner has told you.
      </Group>
      <Group title="Paired senders" approved>
        They may write directly, as may those in an account's <Code>allowFrom</Code>. A guest's work reaches only their
        own conversation. An owner's has all of an agent: every conversation, its sessions and its prompt.
      </Group>
      <LinkedSenders />
    </>
  );
}

function Group({ title, approved, children }: { title: string; approved: boolean; children: ReactNode }): ReactNode {
  const query = useInfiniteQuery(useTRPC().senders.list.infiniteQueryOptions({ approved, limit: 50 }, BY_CURSOR));
  return (
    <Section title={title}>
      <p className="-mt-2 text-muted">{children}</p>
      <Paged query={query} empty={<p className="rounded-lg border p-3 text-muted">None.</p>}>
        {(senders) => (
          <ul className="divide-y rounded-lg border">
            {senders.map((sender) => (
              <Entry key={sender.id} {...sender} />
            ))}
          </ul>
        )}
      </Paged>
    </Section>
  );
}

function Entry({ id, channel, account, senderId, name, code, approvedBy, owner, createdAt }: Sender): ReactNode {
  const { senders } = useTRPCClient();
  const [revoking, setRevoking] = useState(false);
  const [promoting, setPromoting] = useState(false);
  const makeGuest = useAction("sender.makeGuest", senders.approve.mutate);
  const deny = useAction("sender.deny", senders.revoke.mutate);
  const promote = useForm("sender.makeOwner", {
    input: () => ({ id, owner: true }),
    call: senders.approve.mutate,
    onDone: () => setPromoting(false),
  });
  const revoke = useForm("sender.revoke", { input: () => ({ id }), call: senders.revoke.mutate });
  return (
    <li className="flex flex-wrap items-center gap-2 p-3">
      <div className="min-w-48 flex-1 wrap-anywhere">
        <div className="font-medium">
          <ExactText text={name ?? senderId} />
        </div>
        <p className="text-xs text-muted">
          {name && (
            <>
              <Code>{senderId}</Code> on{" "}
            </>
          )}
          {channel} {account} ·{" "}
          {approvedBy ? `${owner ? "owner" : "guest"}, approved by ${approvedBy}` : <RelativeTime at={createdAt} />}
        </p>
      </div>
      {approvedBy ? (
        <>
          {owner ? (
            <ActionButton action={makeGuest} input={{ id, owner: false }}>
              Make guest
            </ActionButton>
          ) : (
            <Button onClick={() => setPromoting(true)}>Make owner</Button>
          )}
          <Button onClick={() => setRevoking(true)}>Revoke</Button>
        </>
      ) : (
        <>
          <code className="rounded-md border bg-sunken px-2 py-1 tracking-widest">{code}</code>
          <ActionButton variant="primary" action={makeGuest} input={{ id, owner: false }}>
            Approve as guest
          </ActionButton>
          <Button onClick={() => setPromoting(true)}>Approve as owner</Button>
          <ActionButton action={deny} input={{ id }}>
            Deny
          </ActionButton>
        </>
      )}
      {promoting && (
        <FormDialog
          form={promote}
          title={`Make ${senderId} an owner?`}
          submit="Make owner"
          danger
          onClose={() => setPromoting(false)}
        >
          <p>
            {" "}
            In direct messages, their work can then write to every conversation, change the agent's prompt and run what
            is always allowed for owners.
          </p>
        </FormDialog>
      )}
      {revoking && (
        <FormDialog
          form={revoke}
          title={`Revoke ${senderId}?`}
          submit="Revoke"
          danger
          onClose={() => setRevoking(false)}
        >
          <p> Their next message gets a new pairing code, and no answer. Their session stays.</p>
        </FormDialog>
      )}
    </li>
  );
}
