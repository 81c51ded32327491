import { type SkillInfo, type WorkspaceFile, writeSkillInput } from "@muster/protocol";
import { useQuery, useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Dialog } from "../../ui/dialog.tsx";
import { Field, Input, Textarea } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Notice } from "../../ui/notice.tsx";
import { Loaded } from "../../ui/states.tsx";
import { TextEditor } from "../../ui/text-editor.tsx";
import { toast } from "../../ui/toast.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

interface Props {
  agentId: string;
  onClose: () => void;
}

function announce({ skill }: { skill: SkillInfo | null }): void {
  const problem = skill ? (skill.error ?? skill.unmet?.[0]) : "Add it to Skills in the agent's settings.";
  if (problem) toast(`Saved, but the agent cannot use it yet. ${problem}`, "bad");
  else toast(`Saved ${skill?.name}`);
}

export function NewSkillDialog({ agentId, skills, onClose }: Props & { skills: SkillInfo[] }): ReactNode {
  const queries = useQueryClient();
  const listed = useTRPC().skills.pathFilter();
  const form = useForm("skill.create", {
    subject: agentId,
    values: { name: "", description: "", text: "" },
    schema: writeSkillInput
      .refine(({ path }) => /^skills\/[\w-]+\/SKILL\.md$/.test(path), {
        path: ["name"],
        message: "use only letters, digits, - and _",
      })
      .refine(({ path }) => !skills.some((each) => !each.error && each.path.toLowerCase() === path.toLowerCase()), {
        path: ["name"],
        message: "the agent already has a skill of this name",
      }),
    input: ({ name, description, text }) => ({
      agentId,
      path: `skills/${name.trim()}/SKILL.md`,
      // A JSON string is a YAML string too.
      text: `---\nname: ${name.trim()}\ndescription: ${JSON.stringify(description.trim())}\n---\n\n${text.trim()}\n`,
      baseRevision: null,
    }),
    call: useTRPCClient().skills.write.mutate,
    async onDone(saved) {
      await queries.invalidateQueries(listed);
      announce(saved);
      onClose();
    },
  });
  return (
    <FormDialog form={form} title="New skill" submit="Add skill" onClose={onClose}>
      <Field label="Name" hint="Also the name of its folder.">
        <Input name="name" required maxLength={64} placeholder="release-notes" />
      </Field>
      <Field label="Description" hint="The model sees only this until it opens the skill, so say when to use it.">
        <Input name="description" required maxLength={1024} />
      </Field>
      <Field label="Instructions" hint="Markdown.">
        <Textarea name="text" required className="min-h-32 font-mono text-xs leading-5" />
      </Field>
    </FormDialog>
  );
}

export function EditSkillDialog({ agentId, skill: { name, path }, onClose }: Props & { skill: SkillInfo }): ReactNode {
  const query = useQuery(useTRPC().skills.read.queryOptions({ agentId, path }, { gcTime: 0 }));
  return (
    <Dialog title={`Edit ${name}`} place="right" onClose={onClose}>
      <Loaded query={query}>
        {(file) =>
          file.error ? (
            <Notice tone="warn" title="This file cannot be edited here">
              {file.error}
            </Notice>
          ) : (
            <SkillEditor agentId={agentId} file={file} onClose={onClose} />
          )
        }
      </Loaded>
    </Dialog>
  );
}

function SkillEditor({ agentId, file, onClose }: Props & { file: WorkspaceFile }): ReactNode {
  const form = useForm("skill.edit", {
    subject: `${agentId}/${file.name}`,
    values: { text: file.text ?? "" },
    stored: { revision: file.revision, queries: useTRPC().skills.pathFilter() },
    schema: writeSkillInput,
    input: ({ text }, baseRevision) => ({ agentId, path: file.name, text, baseRevision }),
    call: useTRPCClient().skills.write.mutate,
    onDone(saved) {
      announce(saved);
      onClose();
    },
  });
  return <TextEditor form={form} name="text" label="SKILL.md" hint={file.name} />;
}
