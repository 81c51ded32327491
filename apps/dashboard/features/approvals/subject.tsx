import { type ApprovalSubject, kindOfSubject } from "@muster/protocol";
import type { ReactNode } from "react";
import { ExactText } from "../../ui/exact-text.tsx";
import { Facts } from "../../ui/page.tsx";

const LABELS = { command: "Command", host: "Command", file: "Change", tool: "Arguments" };

/** Everything that a decision covers. */
export function Subject({ subject }: { subject: ApprovalSubject }): ReactNode {
  const { command, file, tool, host, env, workdir } = subject;
  const variables = Object.entries(env);
  return (
    <div className="space-y-2.5">
      <div role="group" aria-label={LABELS[kindOfSubject(subject)]} className="rounded-md border bg-sunken px-3 py-2">
        <ExactText text={command} strict={!file} />
      </div>
      <Facts
        facts={{
          File: file && <ExactText text={file} strict />,
          Tool: tool,
          Host: host && <ExactText text={host} strict />,
          Directory: !tool && <ExactText text={workdir} strict />,
          Environment: variables.length > 0 && (
            <ul className="divide-y">
              {variables.map(([name, value]) => (
                <li key={name}>
                  <ExactText text={`${name}=${value}`} strict />
                </li>
              ))}
            </ul>
          ),
        }}
      />
    </div>
  );
}
