import {
  type InstalledSkill,
  isSkillClutter,
  type PreviewSkillInput,
  type SkillFolderSource,
  SKILL_LIMITS,
  type SkillPreview,
} from "@muster/protocol";
import { FolderOpen } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Field, Input, Select } from "../../ui/field.tsx";
import { FileButton } from "../../ui/file-button.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { useTRPCClient } from "../gateway/api.ts";
import { ReviewDialog } from "./review.tsx";

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(/;base64,(.*)/.exec(reader.result as string)?.[1] ?? ""));
    reader.addEventListener("error", () => reject(new Error(`${file.name} cannot be read.`)));
    reader.readAsDataURL(file);
  });
}

const folderOf = (files: File[]): string => files[0]?.webkitRelativePath.split("/")[0] ?? "";

async function upload(files: File[]): Promise<SkillFolderSource> {
  const path = folderOf(files);
  const read = files.map(async (file) => ({
    path: file.webkitRelativePath.slice(path.length + 1),
    data: await base64Of(file),
  }));
  return { path, files: await Promise.all(read) };
}

/** Asks where the skill is, and then shows it. With `skill`, it starts from where that came from. */
export function InstallDialog({ skill, onClose }: { skill?: InstalledSkill; onClose: () => void }): ReactNode {
  const client = useTRPCClient();
  const [files, setFiles] = useState<File[]>([]);
  const [tooLarge, setTooLarge] = useState(false);
  const [choices, setChoices] = useState<string[]>([]);
  const [review, setReview] = useState<{ source: PreviewSkillInput; preview: SkillPreview }>();
  const { url = "", ref = "", secret = "" } = skill?.git ?? {};
  const form = useForm("skill.preview", {
    subject: skill?.name ?? "",
    values: { url, ref, secret, skill: skill?.skill ?? "" },
    preview: true,
    // An address may have been pasted with its token.
    draft: "memory",
    input: (values) => values,
    async call(values: Record<"url" | "ref" | "secret" | "skill", string>) {
      const git = { url: values.url, ref: values.ref.trim() || undefined, secret: values.secret.trim() || undefined };
      const from = files.length > 0 ? { folder: await upload(files) } : { git };
      const source = { ...from, skill: values.skill.trim() || undefined };
      return { source, ...(await client.skills.preview.mutate(source)) };
    },
    onDone({ source, preview, choices: found }) {
      if (!preview) return setChoices(found);
      form.discard();
      setReview({ source, preview });
    },
  });
  function choose(all: File[]): void {
    const chosen = all.filter((file) => !isSkillClutter(file.webkitRelativePath));
    const fits =
      chosen.length <= SKILL_LIMITS.files && chosen.reduce((sum, { size }) => sum + size, 0) <= SKILL_LIMITS.bytes;
    setTooLarge(!fits);
    setFiles(fits ? chosen : []);
    setChoices([]);
    form.set({ skill: skill?.skill ?? "" });
  }
  if (review) return <ReviewDialog {...review} onClose={onClose} />;
  const options = [{ value: "", label: "Choose one" }, ...choices.map((value) => ({ value, label: value }))];
  return (
    <FormDialog
      form={form}
      title={skill ? `Update ${skill.name}` : "Install a skill"}
      submit="Show it"
      onClose={onClose}
    >
      {files.length === 0 && (
        <>
          <Field label="Git URL">
            <Input name="url" required placeholder="https://github.com/owner/skills.git" />
          </Field>
          <Field label="Branch, tag or commit" hint="Empty is the default branch.">
            <Input name="ref" />
          </Field>
          <Field label="Secret" hint="The name of a stored one, for a private repository.">
            <Input name="secret" />
          </Field>
        </>
      )}
      <FileButton folder icon={FolderOpen} className="self-start" onFiles={choose}>
        {files.length > 0 ? `The folder ${folderOf(files)}` : "Or choose a folder…"}
      </FileButton>
      {tooLarge && (
        <p className="text-bad">That folder is too large for a skill. Choose the one that has its SKILL.md.</p>
      )}
      <Field
        label="Skill"
        hint={choices.length > 0 ? `It holds ${choices.length}.` : "Its folder, if there are several."}
      >
        {choices.length > 0 ? <Select name="skill" options={options} /> : <Input name="skill" />}
      </Field>
    </FormDialog>
  );
}
