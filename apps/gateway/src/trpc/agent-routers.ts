import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

const byAgent = procedure.input(protocol.agentInput);
const agentChange = procedure.input(protocol.saveAgentInput);
const removal = procedure.input(protocol.removeInput);

/** What agents are made of, and what they spend. */
export const agentRouters = {
  agents: {
    /** The agents that the caller may use. */
    list: procedure.query(({ ctx }) => core.listAgents(ctx)),
    /** An agent's own block of the config. */
    settings: byAgent.query(({ ctx, input }) => core.getAgentSettings(ctx, input)),
    /** Adds an agent to the managed config. `settings` is its whole block. */
    create: agentChange.mutation(({ ctx, input }) => core.createAgent(ctx, input)),
    /** Changes an agent. `settings` is a JSON merge patch on its block. */
    update: agentChange.mutation(({ ctx, input }) => core.updateAgent(ctx, input)),
    /** Takes an agent out of the managed config. Its sessions, tasks and workspace stay. */
    remove: removal.mutation(({ ctx, input }) => core.removeAgent(ctx, input)),
    /** An agent's `AGENTS.md`, `SOUL.md` and `TOOLS.md`. */
    files: byAgent.query(({ ctx, input }) => core.listWorkspaceFiles(ctx, input)),
    /** Saves one of those three files. */
    writeFile: procedure
      .input(protocol.writeWorkspaceFileInput)
      .mutation(({ ctx, input }) => core.saveWorkspaceFile(ctx, input)),
  },
  skills: {
    /** The skills that an agent has, each with any `error` or `unmet` requirement. */
    list: byAgent.query(({ ctx, input }) => core.listSkills(ctx, input)),
    /** A `SKILL.md` in an agent's workspace. */
    read: procedure.input(protocol.skillInput).query(({ ctx, input }) => core.readSkillFile(ctx, input)),
    /** Saves a `SKILL.md`. The answer's `skill` is null if the agent's `skills` setting leaves it out. */
    write: procedure.input(protocol.writeSkillInput).mutation(({ ctx, input }) => core.saveSkill(ctx, input)),
    /** The skills that are installed for the whole fleet. */
    installed: procedure
      .input(protocol.recordPageInput.prefault({}))
      .query(({ ctx, input }) => core.listInstalledSkills(ctx, input)),
    /** Shows a skill's files and their `digest`, from `git` or `folder`. It stores nothing. */
    preview: procedure.input(protocol.previewSkillInput).mutation(({ ctx, input }) => core.previewSkill(ctx, input)),
    /** Installs the files that a preview showed. */
    install: procedure.input(protocol.installSkillInput).mutation(({ ctx, input }) => core.installSkill(ctx, input)),
    /** Takes an installed skill from every agent. */
    remove: procedure.input(protocol.installedSkillInput).mutation(({ ctx, input }) => core.removeSkill(ctx, input)),
  },
  models: {
    /**
     * The models to choose from: those under `models.providers`, those with an alias, those of the caller's agents, and
     * the catalog of each built-in provider that is at its own URL. A provider that lacks its key or URL has none here.
     * A model that the list lacks can still be named.
     */
    list: procedure.query(({ ctx }) => core.listModels(ctx)),
  },
  providers: {
    /**
     * Each provider's credential, and each model's last success, error and cool-down, as the fleet has seen them since
     * this gateway started. Editing a provider clears them.
     */
    list: procedure.query(({ ctx }) => core.listProviders(ctx)),
    /** Adds or changes a provider. `settings` is a JSON merge patch on its block. */
    save: procedure.input(protocol.saveProviderInput).mutation(({ ctx, input }) => core.saveProvider(ctx, input)),
    /** Removes a provider, unless an agent needs it. */
    remove: removal.mutation(({ ctx, input }) => core.removeProvider(ctx, input)),
    /** Sends a model one small request. With `settings`, it tests the provider as it would be after a save. */
    test: procedure.input(protocol.testProviderInput).mutation(({ ctx, input }) => core.testProvider(ctx, input)),
  },
  /**
   * An edit of the managed config, here or through `agents` and `providers`, is refused whole if it is not valid. Its
   * `baseRevision` is the `revision` of `config.get`, `agents.settings` or `providers.list`. Without one, it applies on
   * top of the latest.
   */
  config: {
    /** The config, with credentials masked. A config file is shown too. */
    get: procedure.query(({ ctx }) => core.getConfig(ctx)),
    /** The config's JSON Schema. */
    schema: procedure.query(() => core.configJsonSchema()),
    /** Replaces the managed config. */
    set: procedure.input(protocol.setConfigInput).mutation(({ ctx, input }) => core.setConfig(ctx, input)),
    /** Applies a JSON merge patch: objects merge, null removes, and anything else replaces. */
    patch: procedure.input(protocol.patchConfigInput).mutation(({ ctx, input }) => core.patchConfig(ctx, input)),
    /** Replaces the managed config with what Muster can use of an `openclaw.json`. */
    import: procedure.input(protocol.importConfigInput).mutation(({ ctx, input }) => core.importConfig(ctx, input)),
    /** The managed config's revisions, with their authors. */
    revisions: procedure
      .input(protocol.listRevisionsInput.prefault({}))
      .query(({ ctx, input }) => core.listRevisions(ctx, input)),
    /** What a revision changed or, with `from`, all the changes since that one. */
    diff: procedure.input(protocol.diffRevisionInput).query(({ ctx, input }) => core.diffRevision(ctx, input)),
    /** Stores an old revision as the newest. */
    rollback: procedure.input(protocol.revisionInput).mutation(({ ctx, input }) => core.rollBackConfig(ctx, input)),
  },
  imports: {
    /** Brings an OpenClaw home from the gateway's machine, and reports what it brought and left out. */
    openclaw: procedure.input(protocol.importHomeInput).mutation(({ ctx, input }) => core.importOpenClaw(ctx, input)),
  },
  /** These cover the caller's agents. A key that is held to some sessions sees only its own usage, and no budgets. */
  usage: {
    /** Calls, failed calls, tokens and cost, in up to 10,000 rows. It counts whole hours. */
    summary: procedure.input(protocol.usageInput.prefault({})).query(({ ctx, input }) => core.getUsage(ctx, input)),
    /** The most expensive task trees. With `agentId`, it gives that agent's share of each, whichever agent began it. */
    trees: procedure
      .input(protocol.taskTreesInput.prefault({}))
      .query(({ ctx, input }) => core.listTaskTrees(ctx, input)),
    /** Each limit for a day or a month, and what has been spent against it. */
    budgets: procedure
      .input(protocol.listBudgetsInput.prefault({}))
      .query(({ ctx, input }) => core.listBudgets(ctx, input)),
  },
  budgets: {
    /** Everyone who can be given a budget, with the limits that they have. */
    list: procedure
      .input(protocol.optionalPageInput.prefault({}))
      .query(({ ctx, input }) => core.listBudgetHolders(ctx, input)),
    /** Replaces all the limits of a person, a key or a team. With none, it has no budget. */
    set: procedure.input(protocol.setBudgetInput).mutation(({ ctx, input }) => core.setBudget(ctx, input)),
  },
};
