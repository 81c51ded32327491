"use client";
import { cliCodeInput, isSignedInPerson } from "@muster/protocol";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Code, CodeBlock } from "../../ui/code.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useGateway, useTRPCClient } from "../gateway/api.ts";
import { NotAPerson } from "./not-a-person.tsx";

/** Where `muster login` sends the browser. */
export function TerminalPage(): ReactNode {
  const { challenge = "" } = useUrlState().params;
  return (
    <Page title="Sign in a terminal">
      {isSignedInPerson(useGateway().you) ? <Consent key={challenge} challenge={challenge} /> : <NotAPerson />}
    </Page>
  );
}

function Consent({ challenge }: { challenge: string }): ReactNode {
  const { name } = useGateway().you;
  const allow = useAction("auth.cliCode", useTRPCClient().auth.cliCode.mutate);
  if (!cliCodeInput.safeParse({ challenge }).success) {
    return (
      <Notice tone="warn">
        Run <Code>muster login {location.origin}</Code>, and open the whole link that it prints.
      </Notice>
    );
  }
  return (
    <div className="flex max-w-lg flex-col gap-4">
      <p>
        The terminal in which you ran <Code>muster login</Code> gets a key with all the rights of{" "}
        <strong>{name}</strong>.
      </p>
      <Notice tone="warn">If somebody sent you this link, close it. Whoever gets the code acts as you.</Notice>
      {allow.done ? (
        <>
          <p>Paste this code into that terminal within 10 minutes.</p>
          <CodeBlock label="code" text={allow.done.output.code} />
        </>
      ) : (
        <ActionButton action={allow} input={{ challenge }} variant="primary" className="self-start">
          Show the code
        </ActionButton>
      )}
    </div>
  );
}
