import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { basename } from "node:path";
import type {
  InstallSkillInput,
  PreviewSkillInput,
  SkillFilePreview,
  SkillOrigin,
  SkillPreviewResult,
} from "@muster/protocol";
import { MusterError } from "@muster/protocol";
import { authorizeKey } from "../../access/authorize.ts";
import { MAX_FILE_BYTES, textOfFile } from "../../agents/workspace-reader.ts";
import type { App, Ctx } from "../../kernel/context.ts";
import { storedFiles } from "../../skills/installed.ts";
import { type Picked, pickSkill, type SkillFile, uploadedTree } from "../../skills/source.ts";
import { findInstalled } from "./records.ts";
import { spellOut, withRepository } from "./repository.ts";

export interface Candidate extends Omit<Picked, "skill"> {
  name: string;
  description: string;
  digest: string;
  origin: SkillOrigin;
}

/** The most text that one preview holds. */
const SHOWN_BYTES = 2_000_000;

function digestOf(files: SkillFile[]): string {
  const hash = createHash("sha256");
  for (const { path, executable, data } of files)
    hash.update(JSON.stringify([path, executable, data.length])).update(data);
  return hash.digest("hex");
}

async function describe({ skill, files, notes }: Picked, from: Omit<SkillOrigin, "skill">): Promise<Candidate> {
  const [{ parseSkillText }, { describeNeeds, needsOf }] = await Promise.all([
    import("../../skills/front-matter.ts"),
    import("../../skills/needs.ts"),
  ]);
  const { path, data } = files[0] as SkillFile;
  const text = textOfFile({ bytes: data.subarray(0, MAX_FILE_BYTES), cut: data.length > MAX_FILE_BYTES }, path);
  if (!text.trim()) throw new MusterError("invalid_request", `${path} is empty.`);
  const { name: given, description, front } = parseSkillText(text);
  const written = given ?? basename(skill === "." ? (from.git?.url ?? from.folder ?? "") : skill, ".git");
  const words = written.toLowerCase().match(/[\p{Ll}\p{Lo}\d][\p{Ll}\p{Lo}\d._]*/gu) ?? ["skill"];
  const needs = await Promise.try(() => describeNeeds(needsOf(front))).catch((error: Error) => [
    `Its requirements cannot be read, so no agent will be offered it: ${error.message}`,
  ]);
  const name = Array.from(words.join("-")).slice(0, 56).join("");
  return { name, description, files, digest: digestOf(files), notes: [...needs, ...notes], origin: { ...from, skill } };
}

/** The skill as the source has it or, if it has several that fit, their folders. */
export async function readSource(
  app: App,
  input: PreviewSkillInput & Pick<InstallSkillInput, "commit">,
): Promise<Candidate | string[]> {
  if (input.folder) {
    const picked = await pickSkill(uploadedTree(input.folder), input.skill);
    return Array.isArray(picked) ? picked : describe(picked, { git: null, folder: input.folder.path, commit: null });
  }
  const { git, skill } = spellOut(input.git as NonNullable<typeof input.git>);
  const request = { source: git, commit: input.commit ?? null, agentId: app.config.current.defaultAgentId };
  return withRepository(app, request, async (tree, commit) => {
    const picked = await pickSkill(tree, input.skill ?? skill);
    return Array.isArray(picked) ? picked : describe(picked, { git, folder: null, commit });
  });
}

/** It stores nothing, so any gateway can take the install that follows. */
export async function previewSkill(ctx: Ctx, input: PreviewSkillInput): Promise<SkillPreviewResult> {
  authorizeKey(ctx, "administer");
  const found = await readSource(ctx.app, input);
  if (Array.isArray(found)) return { preview: null, choices: found };
  const { origin, files, ...rest } = found;
  const replaces = await findInstalled(ctx.app.db, found.name);
  const old = new Map((replaces ? await storedFiles(ctx.app, replaces) : []).map((file) => [file.path, file]));
  let room = SHOWN_BYTES;
  const shown = files.map(({ path, data, executable }): SkillFilePreview => {
    const before = old.get(path);
    const change = !before
      ? "added"
      : before.data.equals(data) && before.executable === executable
        ? "same"
        : "changed";
    const fits = data.length <= room && isUtf8(data) && !data.includes(0);
    if (fits) room -= data.length;
    return { path, bytes: data.length, executable, change, text: fits ? data.toString() : null };
  });
  const removed = [...old.keys()].filter((path) => !files.some((file) => file.path === path));
  return { preview: { ...rest, ...origin, files: shown, removed, replaces }, choices: [] };
}
