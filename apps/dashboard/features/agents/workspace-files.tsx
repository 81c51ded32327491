import { type WorkspaceFile, type WriteWorkspaceFileInput, writeWorkspaceFileInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { TextEditor } from "../../ui/text-editor.tsx";
import { toast } from "../../ui/toast.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

type FileName = WriteWorkspaceFileInput["name"];

const PURPOSES: Record<FileName, string> = {
  "AGENTS.md": "How the agent works.",
  "SOUL.md": "Its voice.",
  "TOOLS.md": "Notes on using its tools.",
};

export function WorkspaceFiles({ agentId }: { agentId: string }): ReactNode {
  // Files change with no word from the gateway, so each visit reads them again.
  const query = useQuery(useTRPC().agents.files.queryOptions({ agentId }, { staleTime: 0 }));
  return (
    <Loaded query={query}>
      {({ items }) => items.map((file) => <FileEditor key={file.name} agentId={agentId} file={file} />)}
    </Loaded>
  );
}

function FileEditor({ agentId, file }: { agentId: string; file: WorkspaceFile }): ReactNode {
  const name = file.name as FileName;
  const form = useForm("agent.file", {
    subject: `${agentId}/${name}`,
    values: { text: file.text ?? "" },
    stored: { revision: file.revision, queries: useTRPC().agents.files.queryFilter({ agentId }) },
    schema: writeWorkspaceFileInput,
    input: ({ text }, baseRevision) => ({ agentId, name, text, baseRevision }),
    call: useTRPCClient().agents.writeFile.mutate,
    onDone: () => toast(`Saved ${name}`),
  });
  return (
    <Section title={name}>
      {file.error ? (
        <Notice tone="warn" title="This file cannot be edited here">
          {file.error}
        </Notice>
      ) : (
        <TextEditor
          form={form}
          name="text"
          label={name}
          hint={`${PURPOSES[name]} ${file.text === null ? "Saving creates the file." : "It is part of the system prompt."}`}
        />
      )}
    </Section>
  );
}
