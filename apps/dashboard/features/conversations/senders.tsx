import type { Sender } from "@muster/protocol";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { ConfirmDialog } from "../../ui/confirm-dialog.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPC } from "../gateway/api.ts";
import { INLINE_ERROR } from "../gateway/connection.ts";

export function Senders(): ReactNode {
  const query = useQuery(useTRPC().senders.list.queryOptions());
  return (
    <Loaded query={query}>
      {({ items }) => (
        <>
          <Group title="Pairing requests" senders={items.filter((each) => !each.approvedBy)}>
            A stranger who writes is given a code that lasts an hour. Anyone can choose a name, so approve only a code
            that its owner has told you.
          </Group>
          <Group title="Paired senders" senders={items.filter((each) => each.approvedBy)}>
            They may write directly, as may those in an account's <Code>allowFrom</Code>. A guest's work reaches only
            their own conversation. An owner's has all of an agent: every conversation, its sessions and its prompt.
          </Group>
        </>
      )}
    </Loaded>
  );
}

function Group({ title, senders, children }: { title: string; senders: Sender[]; children: ReactNode }): ReactNode {
  return (
    <Section title={title}>
      <p className="-mt-2 text-muted">{children}</p>
      <ul className="divide-y rounded-lg border">
        {senders.map((sender) => (
          <Entry key={sender.id} {...sender} />
        ))}
        {senders.length === 0 && <li className="p-3 text-muted">None.</li>}
      </ul>
    </Section>
  );
}

function Entry({ id, channel, account, senderId, name, code, approvedBy, owner, createdAt }: Sender): ReactNode {
  const { senders } = useTRPC();
  const [revoking, setRevoking] = useState(false);
  const [promoting, setPromoting] = useState(false);
  const approve = useMutation(senders.approve.mutationOptions());
  const promote = useMutation(senders.approve.mutationOptions(INLINE_ERROR));
  const revoke = useMutation(senders.revoke.mutationOptions(approvedBy ? INLINE_ERROR : {}));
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
          <Button
            disabled={approve.isPending}
            onClick={() => (owner ? approve.mutate({ id, owner: false }) : setPromoting(true))}
          >
            {owner ? "Make guest" : "Make owner"}
          </Button>
          <Button onClick={() => setRevoking(true)}>Revoke</Button>
        </>
      ) : (
        <>
          <code className="rounded-md border bg-sunken px-2 py-1 tracking-widest">{code}</code>
          <Button variant="primary" disabled={approve.isPending} onClick={() => approve.mutate({ id, owner: false })}>
            Approve as guest
          </Button>
          <Button onClick={() => setPromoting(true)}>Approve as owner</Button>
          <Button disabled={revoke.isPending} onClick={() => revoke.mutate({ id })}>
            Deny
          </Button>
        </>
      )}
      {promoting && (
        <ConfirmDialog
          title={`Make ${senderId} an owner?`}
          submit="Make owner"
          mutation={promote}
          onConfirm={() => promote.mutate({ id, owner: true }, { onSuccess: () => setPromoting(false) })}
          onClose={() => setPromoting(false)}
        >
          In direct messages, their work can then write to every conversation, change the agent's prompt and run what is
          always allowed for owners.
        </ConfirmDialog>
      )}
      {revoking && (
        <ConfirmDialog
          title={`Revoke ${senderId}?`}
          submit="Revoke"
          mutation={revoke}
          onConfirm={() => revoke.mutate({ id })}
          onClose={() => setRevoking(false)}
        >
          Their next message gets a new pairing code, and no answer. Their session stays.
        </ConfirmDialog>
      )}
    </li>
  );
}
