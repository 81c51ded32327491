import { z } from "zod";
import { partly } from "./foreign-keys.ts";
import { lenientText } from "./lenient-text.ts";

const folders = z.array(z.string()).optional();

const entrySchema = z.object({
  enabled: z.boolean().optional().describe("`false` takes the skill from every agent"),
  apiKey: lenientText
    .optional()
    .describe("The value of the variable that the skill names in `metadata.openclaw.primaryEnv`"),
  env: z
    .record(z.string(), lenientText)
    .optional()
    .describe(
      "Variables for the `bash` commands of agents that have the skill. Like `apiKey`, they stay out of " +
        "containers and guests' commands, unless they are written as `${secret:NAME}`",
    ),
});

export const skillsSchema = partly(
  {
    entries: z
      .record(z.string(), entrySchema)
      .optional()
      .describe("By a skill's name, its folder or its `metadata.openclaw.skillKey`"),
    load: z
      .object({
        extraDirs: folders.describe(
          "Folders of skills for every agent. In a fleet, each gateway needs them at the same path",
        ),
        allowSymlinkTargets: folders.describe("Folders into which a link among skills may lead"),
        watch: z.boolean().optional().describe("It has no effect: an edit always shows in the next turn"),
      })
      .optional(),
  },
  "only entries and load count; Muster bundles no skills, and runs no skill's installers",
  "Folders of shared skills, and the settings of single skills",
);
