import { installSkillInput, type PreviewSkillInput, type SkillOrigin, type SkillPreview } from "@muster/protocol";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { ExactText } from "../../ui/exact-text.tsx";
import { Field, Input } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPCClient } from "../gateway/api.ts";

export function originOf({ git, folder, commit }: SkillOrigin): string {
  return git ? `${git.url} at ${commit?.slice(0, 12)}` : `The folder ${folder}`;
}

/** With every character that could hide an instruction made visible. */
function FileText({ text }: { text: string | null }): ReactNode {
  if (text === null) return <p className="text-warn">It is not text, or is too long to show.</p>;
  return (
    <div className="rounded-lg border p-2">
      {text.split(/\r?\n/).map((line, at) => (
        <p key={at} className="min-h-5">
          <ExactText text={line} />
        </p>
      ))}
    </div>
  );
}

interface Props {
  source: PreviewSkillInput;
  preview: SkillPreview;
  onClose: () => void;
}

export function ReviewDialog({ source, preview, onClose }: Props): ReactNode {
  const { name, digest, commit, replaces, files, removed, notes } = preview;
  const form = useForm("skill.install", {
    subject: name,
    values: { agents: replaces?.agents.join(", ") ?? "*" },
    schema: installSkillInput,
    input: ({ agents }) => ({
      ...source,
      digest,
      commit,
      replaces: replaces?.digest,
      agents: agents.split(/[\s,]+/).filter(Boolean),
    }),
    call: useTRPCClient().skills.install.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog
      form={form}
      title={`${replaces ? "Update" : "Install"} ${name}?`}
      submit="Trust and install"
      onClose={onClose}
    >
      <div className="space-y-1 wrap-anywhere text-muted">
        <p>{originOf(preview)}. Agents will follow these files and run their programs.</p>
        {replaces && (
          <p>{replaces.digest === digest ? "Its files have not changed." : `It replaces ${originOf(replaces)}.`}</p>
        )}
        {[...notes, ...removed.map((path) => `${path} is removed`)].map((note) => (
          <p key={note} className="text-warn">
            {note}
          </p>
        ))}
      </div>
      <Field label="Agents" hint="Who gets it, separated by commas. * is all.">
        <Input name="agents" />
      </Field>
      <ul aria-label="Files" className="space-y-2 wrap-anywhere">
        {files.map(({ path, text, executable, change }, at) => {
          const title = (
            <span className="flex flex-wrap items-center gap-x-2">
              <ExactText text={path} />
              {executable && <Badge tone="warn">program</Badge>}
              {replaces && change !== "same" && <Badge tone="warn">{change}</Badge>}
            </span>
          );
          const body = <FileText text={text} />;
          return (
            <li key={path} className="space-y-2">
              {at === 0 ? (
                <>
                  {title}
                  {body}
                </>
              ) : (
                <Disclosure summary={title}>{body}</Disclosure>
              )}
            </li>
          );
        })}
      </ul>
    </FormDialog>
  );
}
