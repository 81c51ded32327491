import { allPages } from "@muster/client";
import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import {
  type InstalledSkill,
  isSkillClutter,
  type PreviewSkillInput,
  type SkillFolderSource,
  SKILL_LIMITS,
  type SkillPreview,
} from "@muster/protocol";
import { Command } from "commander";
import { answers, commaList, helpText, listOf } from "../command.ts";
import type { Api } from "../connect.ts";
import { confirm } from "../confirm.ts";
import { Failure } from "../failure.ts";
import { oneLine, visibly } from "../safe-text.ts";
import { printTable, time } from "../table.ts";
import { note, print, write } from "../terminal.ts";

interface Options {
  ref?: string;
  skill?: string;
  secret?: string;
  agents?: string[];
  yes?: boolean;
  digest?: string;
}

export function skillsCommand(): Command {
  const skills = new Command("skills").description("skills that are installed for the whole fleet");
  const reviewed = (command: Command): Command =>
    command
      .option("--ref <ref>", "a branch, tag or commit")
      .option("--agents <ids>", "the agents that get it, with commas between; * is all", commaList)
      .option("--digest <digest>", "do not ask, if its files are those that had this digest")
      .option("-y, --yes", "do not ask");
  const done = ({ name, agents, ...skill }: InstalledSkill): void =>
    print(`${name} is installed at ${versionOf(skill)}. Agents: ${agents.join(", ") || "none"}.`);

  answers(
    listOf(skills, "the installed skills; `muster agents skills` has all of one agent's"),
    (api) => allPages(api.skills.installed, {}),
    (page) =>
      printTable(page, {
        name: (skill) => skill.name,
        version: versionOf,
        from: (skill) => skill.git?.url ?? skill.folder,
        agents: (skill) => skill.agents,
        installed: (skill) => time(skill.installedAt),
      }),
  );
  answers(
    reviewed(
      skills
        .command("install <source>")
        .description(
          helpText(
            "show a skill from a git URL or a folder, and install it",
            "The source is an HTTP or HTTPS git address, a folder's page on GitHub, `git:owner/repo@ref`, " +
              "`file:///` for a repository on the gateway, or a folder on this machine. A folder is sent in one " +
              "request, so `limits.requestBytes` holds it to about 1.5 MB. A new skill is for all agents unless " +
              "`--agents` says otherwise.",
          ),
        ),
    )
      .option("--skill <name>", "which one, if the source holds several")
      .option("--secret <name>", "a stored secret, for a private repository"),
    async (api, source: string, { ref, secret, skill, ...options }: Options) => {
      const isGit = /^[a-z+]+:|^git@/i.test(source) && !existsSync(source);
      if (!isGit && (ref ?? secret)) throw new Failure("--ref and --secret are for a git URL, such as file:///path.");
      const from = isGit ? { git: { url: source, ref, secret } } : { folder: await readFolder(source) };
      return install(api, { ...from, skill }, options);
    },
    done,
  );
  answers(
    reviewed(skills.command("update <name>").description("show what has changed at its source, and install that")),
    async (api, name: string, { ref, ...options }: Options) => {
      const old = (await allPages(api.skills.installed, {})).items.find((each) => each.name === name.toLowerCase());
      if (!old) throw new Failure(`No skill ${name} is installed.`);
      const { git, folder, skill } = old;
      const from = git ? { git: { ...git, ref: ref ?? git.ref } } : { folder: await readFolder(folder ?? "") };
      return install(api, { ...from, skill }, options);
    },
    done,
  );
  answers(
    skills.command("remove <name>").description("take an installed skill from every agent"),
    (api, name: string) => api.skills.remove.mutate({ name }),
    () => print("Removed."),
  );
  return skills;
}

function versionOf({ commit, digest }: Pick<InstalledSkill, "commit" | "digest">): string {
  return (commit ?? digest).slice(0, 12);
}

async function readFolder(written: string): Promise<SkillFolderSource> {
  const folder: SkillFolderSource = { path: resolve(written), files: [] };
  let bytes = 0;
  async function visit(within: string): Promise<void> {
    for (const entry of await readdir(join(folder.path, within), { withFileTypes: true })) {
      const path = join(within, entry.name);
      if (isSkillClutter(path)) continue;
      if (entry.isDirectory()) await visit(path);
      else if (!entry.isFile()) note(`${path} is not a plain file, and is left out.`);
      else {
        const { size, mode } = await stat(join(folder.path, path));
        if ((bytes += size) > SKILL_LIMITS.bytes || folder.files.length === SKILL_LIMITS.files)
          throw new Error("it is too large for a skill. Name the folder that has its SKILL.md.");
        folder.files.push({
          path,
          data: await readFile(join(folder.path, path), "base64"),
          executable: !!(mode & 0o100),
        });
      }
    }
  }
  await visit(".").catch((error: Error) => {
    throw new Failure(`Cannot read the folder ${written}: ${error.message}`);
  });
  return folder;
}

/** On stderr. Each line of a file stands behind a bar, so that none can pass for the CLI's own. */
function show({ name, description, files, removed, notes, replaces, commit, digest }: SkillPreview): void {
  const changed = files.filter(({ change }) => change !== "same");
  const lines = changed.flatMap(({ path, change, bytes, executable, text }) => [
    oneLine(
      `--- ${path} (${change}, ${bytes} bytes${executable ? ", a program" : ""}${text === null ? ", not shown" : ""})`,
    ),
    ...(text?.trimEnd().split(/\r?\n/) ?? []).map((line) => `| ${visibly(line)}`),
  ]);
  const summary = [
    ...removed.map((path) => `--- ${path} (removed)`),
    "",
    `${name}: ${description}`,
    ...notes,
    ...(replaces ? [`Replaces ${versionOf(replaces)} from ${replaces.git?.url ?? replaces.folder}`] : []),
    ...(commit ? [`Commit ${commit}`] : []),
    `Digest ${digest}`,
  ];
  write("stderr", `${[...lines, ...summary.map(oneLine)].join("\n")}\n`);
}

async function install(api: Api, source: PreviewSkillInput, options: Options): Promise<InstalledSkill> {
  const { preview, choices } = await api.skills.preview.mutate(source);
  if (!preview) throw new Failure(`It holds ${choices.length} skills. Name one with --skill: ${choices.join(", ")}`);
  const { digest, commit, replaces } = preview;
  if (options.digest && options.digest !== digest) throw new Failure(`Its files now have the digest ${digest}.`);
  if (replaces?.digest === digest) note("Its files have not changed.");
  else {
    show(preview);
    if (!options.yes && !options.digest)
      await confirm(
        `Agents will follow ${preview.name} and run its programs. Install it?`,
        "Nothing was installed.",
        `To trust these files, add --digest ${digest}`,
      );
  }
  return api.skills.install.mutate({ ...source, digest, commit, replaces: replaces?.digest, agents: options.agents });
}
