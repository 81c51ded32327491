import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byAgent = procedure.input(protocol.agentInput);
const agentChange = procedure.input(protocol.saveAgentInput);
const removal = procedure.input(protocol.removeInput);

/** What agents are made of, and what they spend. */
export const agentRouters = {
  agents: {
    list: procedure.query(({ ctx }) => core.listAgents(ctx)),
    settings: byAgent.query(({ ctx, input }) => core.getAgentSettings(ctx, input)),
    create: agentChange.mutation(({ ctx, input }) => core.createAgent(ctx, input)),
    update: agentChange.mutation(({ ctx, input }) => core.updateAgent(ctx, input)),
    remove: removal.mutation(({ ctx, input }) => core.removeAgent(ctx, input)),
    files: byAgent.query(({ ctx, input }) => core.listWorkspaceFiles(ctx, input)),
    writeFile: procedure
      .input(protocol.writeWorkspaceFileInput)
      .mutation(({ ctx, input }) => core.saveWorkspaceFile(ctx, input)),
  },
  skills: {
    list: byAgent.query(({ ctx, input }) => core.listSkills(ctx, input)),
    read: procedure.input(protocol.skillInput).query(({ ctx, input }) => core.readSkillFile(ctx, input)),
    write: procedure.input(protocol.writeSkillInput).mutation(({ ctx, input }) => core.saveSkill(ctx, input)),
    installed: procedure
      .input(protocol.recordPageInput.prefault({}))
      .query(({ ctx, input }) => core.listInstalledSkills(ctx, input)),
    preview: procedure.input(protocol.previewSkillInput).mutation(({ ctx, input }) => core.previewSkill(ctx, input)),
    install: procedure.input(protocol.installSkillInput).mutation(({ ctx, input }) => core.installSkill(ctx, input)),
    remove: procedure.input(protocol.installedSkillInput).mutation(({ ctx, input }) => core.removeSkill(ctx, input)),
  },
  models: {
    list: procedure.query(({ ctx }) => core.listModels(ctx)),
  },
  providers: {
    list: procedure.query(({ ctx }) => core.listProviders(ctx)),
    save: procedure.input(protocol.saveProviderInput).mutation(({ ctx, input }) => core.saveProvider(ctx, input)),
    remove: removal.mutation(({ ctx, input }) => core.removeProvider(ctx, input)),
    test: procedure.input(protocol.testProviderInput).mutation(({ ctx, input }) => core.testProvider(ctx, input)),
  },
  config: {
    get: procedure.query(({ ctx }) => core.getConfig(ctx)),
    schema: procedure.query(() => core.configJsonSchema()),
    set: procedure.input(protocol.setConfigInput).mutation(({ ctx, input }) => core.setConfig(ctx, input)),
    patch: procedure.input(protocol.patchConfigInput).mutation(({ ctx, input }) => core.patchConfig(ctx, input)),
    import: procedure.input(protocol.importConfigInput).mutation(({ ctx, input }) => core.importConfig(ctx, input)),
    revisions: procedure
      .input(protocol.listRevisionsInput.prefault({}))
      .query(({ ctx, input }) => core.listRevisions(ctx, input)),
    diff: procedure.input(protocol.diffRevisionInput).query(({ ctx, input }) => core.diffRevision(ctx, input)),
    rollback: procedure.input(protocol.revisionInput).mutation(({ ctx, input }) => core.rollBackConfig(ctx, input)),
  },
  imports: {
    openclaw: procedure.input(protocol.importHomeInput).mutation(({ ctx, input }) => core.importOpenClaw(ctx, input)),
  },
  usage: {
    summary: procedure.input(protocol.usageInput.prefault({})).query(({ ctx, input }) => core.getUsage(ctx, input)),
    trees: procedure
      .input(protocol.taskTreesInput.prefault({}))
      .query(({ ctx, input }) => core.listTaskTrees(ctx, input)),
    budgets: procedure.query(({ ctx }) => core.listBudgets(ctx)),
  },
  budgets: {
    list: procedure.query(({ ctx }) => core.listBudgetHolders(ctx)),
    set: procedure.input(protocol.setBudgetInput).mutation(({ ctx, input }) => core.setBudget(ctx, input)),
  },
};
