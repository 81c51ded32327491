import { z } from "zod";
import { partly } from "./foreign-keys.ts";
import { lenientText } from "./lenient-text.ts";

const folders = z.array(z.string()).optional();

const entrySchema = z.object({
  enabled: z.boolean().optional().describe("false takes the skill from every agent"),
  apiKey: lenientText.optional().describe("For the variable that the skill names as its primaryEnv"),
  env: z.record(z.string(), lenientText).optional().describe("For the commands of agents that have the skill"),
});

export const skillsSchema = partly(
  {
    entries: z.record(z.string(), entrySchema).optional().describe("By a skill's name or key"),
    load: z
      .object({
        extraDirs: folders.describe("Folders of skills for every agent"),
        allowSymlinkTargets: folders.describe("Folders into which a link among skills may lead"),
        watch: z.boolean().optional().describe("An edit always shows in the next turn"),
      })
      .optional(),
  },
  "only entries and load count; Muster bundles no skills, and runs no skill's installers",
);
