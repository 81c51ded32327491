import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { CodeBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useTRPCClient } from "../gateway/api.ts";
import { useSignInMethods } from "../gateway/auth.ts";

interface Props {
  person: { id: string; name: string };
  /** They were added just now. */
  added?: boolean;
  onClose: () => void;
}

export function InviteDialog({ person: { id, name }, added, onClose }: Props): ReactNode {
  const provider = useSignInMethods().data?.provider;
  const form = useForm("person.invite", {
    subject: id,
    input: () => ({ id }),
    call: useTRPCClient().people.invite.mutate,
  });
  if (!form.done) {
    return (
      <FormDialog form={form} title={`Make a sign-in link for ${name}?`} submit="Make the link" onClose={onClose}>
        {added && <Notice tone="good">{name} has been added.</Notice>}
        <p>
          {provider
            ? `Whoever opens it and signs in with ${provider} is ${name} from then on. They need no link if the provider has verified their email.`
            : `Whoever opens it is signed in as ${name}.`}
          {!added && " It replaces any earlier link."}
        </p>
      </FormDialog>
    );
  }
  const { path, expiresAt } = form.done.output;
  return (
    <Dialog title="Copy the link now" once onClose={onClose}>
      <p>
        It works once, expires <RelativeTime at={expiresAt} />, and cannot be shown again.
      </p>
      <CodeBlock label="sign-in link" text={location.origin + path} />
      {/^(localhost|127\.|\[::1\])/.test(location.hostname) && (
        <Notice tone="warn">This address works only on this machine. Put in the one that others use.</Notice>
      )}
      <Button variant="primary" className="self-end" onClick={onClose}>
        Done
      </Button>
    </Dialog>
  );
}
