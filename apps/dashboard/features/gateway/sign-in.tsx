import type { ReactNode } from "react";
import { Code } from "../../ui/code.tsx";
import { Field, Input } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { postAuth, useSignInMethods } from "./auth.ts";
import { Door } from "./door.tsx";
import { ProviderButton, Refusal } from "./provider-button.tsx";

const NO_KEY_YET = (
  <>
    No key yet? Open the one-time link that the gateway printed when it started or that an admin sent you, or use{" "}
    <Code>MUSTER_ADMIN_KEY</Code>.
  </>
);

export function SignIn({ onSignedIn }: { onSignedIn: () => void }): ReactNode {
  const { params, href, set } = useUrlState();
  const provider = useSignInMethods().data?.provider;
  const settled = { link: "", refused: "" };
  const form = useForm("auth.signIn", {
    values: { key: "" },
    input: ({ key }) => ({ key: key.trim() }),
    call: (body: { key: string }) => postAuth("sign-in", body),
    onDone() {
      set(settled, "replace");
      onSignedIn();
    },
  });
  return (
    <Door title="Sign in" hint={!provider && NO_KEY_YET}>
      {params.link === "expired" && (
        <Notice tone="warn">That link has expired or was already used. Sign in with a key.</Notice>
      )}
      <Refusal />
      {provider && (
        <>
          <ProviderButton provider={provider} next={href(settled)} />
          <hr />
        </>
      )}
      <Form form={form} footer={<Submit variant={provider ? "secondary" : "primary"}>Sign in</Submit>}>
        <Field label="API key">
          <Input name="key" type="password" autoComplete="current-password" required autoFocus />
        </Field>
      </Form>
    </Door>
  );
}
