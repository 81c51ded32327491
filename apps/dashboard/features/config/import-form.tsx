import { importConfigInput, type ImportReport } from "@muster/protocol";
import { FileUp } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { buttonStyle } from "../../ui/button.tsx";
import { Field, Input, Textarea } from "../../ui/field.tsx";
import { FileButton } from "../../ui/file-button.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Link } from "../../ui/link.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Section } from "../../ui/page.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useTRPCClient } from "../gateway/api.ts";
import { ConfigConflict } from "./config-changes.tsx";

/** An import replaces the whole config, so it is offered only after a dry run of the very same text. */
export function ImportForm({ current }: { current: string }): ReactNode {
  const call = useTRPCClient().config.import.mutate;
  const form = useForm("config.preview", {
    values: { text: "", directory: "" },
    draft: "memory",
    preview: true,
    schema: importConfigInput,
    input: ({ text, directory }) => ({ text, directory: directory.trim() || undefined, dryRun: true }),
    call,
  });
  const apply = useAction("config.import", call, { onDone: form.discard });
  const preview = form.done;
  const imported = form.dirty ? undefined : apply.done?.output;
  const report = preview?.output ?? imported;
  const footer = (
    <div className="flex gap-2">
      <Submit variant={preview ? "secondary" : "primary"}>Preview</Submit>
      <FileButton icon={FileUp} onFiles={([file]) => void file?.text().then((text) => form.set({ text }))}>
        Choose a file
      </FileButton>
    </div>
  );
  return (
    <div className="grid items-start gap-6 lg:grid-cols-2">
      <Form form={form} footer={footer}>
        <Field
          label="OpenClaw config"
          hint="The text of an openclaw.json. Nothing changes until you have seen the report."
        >
          <Textarea name="text" required className="min-h-40 font-mono text-xs" />
        </Field>
        <Field label="Its folder" hint="Where its relative paths start, on the gateway's machine.">
          <Input name="directory" placeholder="Optional" />
        </Field>
      </Form>
      <div className="flex min-w-0 flex-col gap-5">
        {preview &&
          (Number(current) <= Number(preview.output.baseRevision) || apply.busy ? (
            <Notice
              action={
                <ActionButton
                  variant="primary"
                  action={apply}
                  input={{ ...preview.input, dryRun: false, baseRevision: preview.output.baseRevision }}
                >
                  Import
                </ActionButton>
              }
            >
              This is a preview. Importing replaces the whole config.
            </Notice>
          ) : (
            <ConfigConflict seen={preview.output.baseRevision} current={current}>
              <p>To import all the same, preview it again.</p>
            </ConfigConflict>
          ))}
        {imported && (
          <Notice
            tone="good"
            action={
              <Link
                href={hrefOf("/config", { view: "revisions", revision: imported.baseRevision })}
                className={buttonStyle()}
              >
                Undo…
              </Link>
            }
          >
            Imported as revision {imported.revision}.
          </Notice>
        )}
        {report && <Report report={report} />}
      </div>
    </div>
  );
}

function Report({ report: { problems, took, left, differences } }: { report: ImportReport }): ReactNode {
  const parts = { "Still to set": problems, Taken: took, "Left out": left, "Different in Muster": differences };
  return Object.entries(parts).map(
    ([title, lines]) =>
      lines.length > 0 && (
        <Section key={title} title={title}>
          <ul className="divide-y rounded-lg border text-xs">
            {lines.map((line) => (
              <li key={line} className="px-3 py-1.5 wrap-anywhere">
                {line}
              </li>
            ))}
          </ul>
        </Section>
      ),
  );
}
