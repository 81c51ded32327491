import type { ReactNode } from "react";
import { Code } from "../../ui/code.tsx";
import { Field, Input } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Logo } from "../../ui/logo.tsx";
import { Notice } from "../../ui/notice.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { postAuth } from "./auth.ts";

export function SignIn({ onSignedIn }: { onSignedIn: () => void }): ReactNode {
  const { params, set } = useUrlState();
  const form = useForm("auth.signIn", {
    values: { key: "" },
    input: ({ key }) => ({ key: key.trim() }),
    call: (body: { key: string }) => postAuth("sign-in", body),
    onDone() {
      set({ link: "" }, "replace");
      onSignedIn();
    },
  });
  return (
    <main className="mx-auto flex max-w-sm flex-col items-center gap-6 px-4 pt-[18dvh]">
      <Logo />
      <Form
        form={form}
        footer={<Submit>Sign in</Submit>}
        className="flex w-full flex-col gap-4 rounded-xl border bg-surface p-6 shadow-sm"
      >
        <h1 className="text-lg font-semibold tracking-tight">Sign in</h1>
        {params.link === "expired" && (
          <Notice tone="warn">That link has expired or was already used. Sign in with a key.</Notice>
        )}
        <Field label="API key">
          <Input name="key" type="password" autoComplete="current-password" required autoFocus />
        </Field>
      </Form>
      <p className="text-center text-xs text-muted">
        No key yet? Open the one-time link that the gateway printed when it started, or use{" "}
        <Code>MUSTER_ADMIN_KEY</Code>.
      </p>
    </main>
  );
}
