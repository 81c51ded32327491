import { linkSenderInput } from "@muster/protocol";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Button } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Section } from "../../ui/page.tsx";
import { BY_CURSOR, Paged } from "../../ui/states.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

/** Absent until there are people. */
export function LinkedSenders(): ReactNode {
  const { list } = useTRPC().people;
  const anyone = useQuery(list.queryOptions({ limit: 1 })).data?.items[0];
  const linked = useInfiniteQuery(list.infiniteQueryOptions({ linked: true }, BY_CURSOR));
  const unlink = useAction("sender.unlink", useTRPCClient().people.unlink.mutate);
  const [linking, setLinking] = useState(false);
  if (!anyone) return null;
  return (
    <Section title="Linked senders" action={<Button onClick={() => setLinking(true)}>Link a sender</Button>}>
      <p className="-mt-2 text-muted">
        In a direct chat, a linked sender has their person's rights, files and budget. A link does not let anyone in.
      </p>
      <Paged query={linked} empty={<p className="rounded-lg border p-3 text-muted">None.</p>}>
        {(people) => (
          <ul className="divide-y rounded-lg border">
            {people.flatMap(({ name, senders }) =>
              senders.map((sender) => (
                <li key={sender} className="flex items-center gap-2 p-3">
                  <p className="min-w-0 flex-1 wrap-anywhere">
                    <span className="font-medium">{name}</span> is <Code>{sender.slice("sender:".length)}</Code>
                  </p>
                  <ActionButton action={unlink} input={{ sender }}>
                    Unlink
                  </ActionButton>
                </li>
              )),
            )}
          </ul>
        )}
      </Paged>
      {linking && <LinkDialog onClose={() => setLinking(false)} />}
    </Section>
  );
}

function LinkDialog({ onClose }: { onClose: () => void }): ReactNode {
  const trpc = useTRPC();
  const people = useQuery(trpc.people.directory.queryOptions()).data?.people ?? [];
  const accounts = useQuery(trpc.channels.list.queryOptions()).data?.items ?? [];
  const form = useForm("sender.link", {
    values: { personId: "", channel: "", senderId: "" },
    schema: linkSenderInput,
    input(values) {
      const [channel = "", account] = values.channel.split(" ");
      return { ...values, channel, account };
    },
    call: useTRPCClient().people.link.mutate,
    onDone: onClose,
  });
  const options = people.map(({ id, name, email }) => ({ value: id, label: email ? `${name} (${email})` : name }));
  return (
    <FormDialog form={form} title="Link a sender to a person" submit="Link" onClose={onClose}>
      <Field label="Person">
        <Select name="personId" required blank="Choose" options={options} />
      </Field>
      <Field label="Account">
        <Select
          name="channel"
          required
          blank="Choose"
          options={accounts.map((each) => `${each.channel} ${each.account}`)}
        />
      </Field>
      <Field label="Sender's id" hint="As the chat service gives it, such as U0123ABCD. Anyone can choose a name.">
        <Input name="senderId" required maxLength={200} />
      </Field>
    </FormDialog>
  );
}
