// The options that say which version of an agent to try.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Draft, ThinkingLevel } from "@muster/client";
import { THINKING_LEVELS, VERSION_FILES } from "@muster/protocol";
import { type Command, Option } from "commander";
import { readText } from "./command.ts";
import { EXIT, Failure } from "./failure.ts";

export interface CandidateOptions {
  prompts?: string;
  model?: string;
  thinking?: ThinkingLevel;
  candidate?: string;
}

export function withCandidate(command: Command, help: string): Command {
  return command
    .option("--prompts <folder>", `try a draft with the prompt files here: ${VERSION_FILES.join(", ")}`)
    .option("--model <model>", "try a draft with this model")
    .addOption(new Option("--thinking <level>", "try a draft with this level").choices(THINKING_LEVELS))
    .addOption(new Option("--candidate <version>", help).conflicts(["prompts", "model", "thinking"]));
}

/** Undefined for the current version. */
export function candidateOf({ candidate, prompts, model, thinking }: CandidateOptions): string | Draft | undefined {
  if (prompts === undefined) return (model ?? thinking) === undefined ? candidate : { model, thinking };
  const held = statSync(prompts, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(prompts) : [];
  // In any letter case, as a workspace's are found.
  const found = VERSION_FILES.flatMap((name) => {
    const file = held.includes(name) ? name : held.find((each) => each.toLowerCase() === name.toLowerCase());
    return file ? [[name, readText(join(prompts, file))]] : [];
  });
  if (found.length === 0) throw new Failure(`${prompts} has none of ${VERSION_FILES.join(", ")}.`, EXIT.usage);
  return { files: Object.fromEntries(found), model, thinking };
}
