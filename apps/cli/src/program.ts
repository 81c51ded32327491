import { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { helpText } from "./command.ts";
import { agentCommand } from "./commands/agent.ts";
import { agentsCommand } from "./commands/agents.ts";
import { approvalsCommand } from "./commands/approvals.ts";
import { auditCommand } from "./commands/audit.ts";
import { authProfilesCommand } from "./commands/auth-profiles.ts";
import { automationsCommand } from "./commands/automations.ts";
import { backupCommand, restoreCommand } from "./commands/backup.ts";
import { configCommand } from "./commands/config.ts";
import { dashboardCommand } from "./commands/dashboard.ts";
import { devicesCommand } from "./commands/devices.ts";
import { doctorCommand } from "./commands/doctor.ts";
import { evalCommand } from "./commands/eval.ts";
import { gatewayCommand } from "./commands/gateway.ts";
import { importCommand } from "./commands/import.ts";
import { keysCommand } from "./commands/keys.ts";
import { loginCommand, logoutCommand } from "./commands/login.ts";
import { logsCommand } from "./commands/logs.ts";
import { peopleCommand } from "./commands/people.ts";
import { questionsCommand } from "./commands/questions.ts";
import { runCommand } from "./commands/run.ts";
import { secretsCommand } from "./commands/secrets.ts";
import { sendersCommand } from "./commands/senders.ts";
import { sessionsCommand } from "./commands/sessions.ts";
import { skillsCommand } from "./commands/skills.ts";
import { tasksCommand } from "./commands/tasks.ts";
import { teamsCommand } from "./commands/teams.ts";
import { toolsCommand } from "./commands/tools.ts";
import { usageCommand } from "./commands/usage.ts";

const DESCRIPTION = helpText(
  manifest.description,
  "`muster` runs the gateway and is a client of it. In a checkout it is `node bin/muster.mjs`. A noun " +
    "with `list` runs that when no verb is given, and `--help` describes any command.",
  "It talks to `MUSTER_URL`, or else to the gateway of `muster login`, or else to the local one at " +
    "`MUSTER_HOST` and `MUSTER_PORT`. Its key is `MUSTER_KEY`, or else that of `muster login`, or else, " +
    "for a local gateway only, `MUSTER_ADMIN_KEY` or `admin.key` in `MUSTER_HOME`.",
  "`gateway run`, `gateway install`, `gateway rotate-secret`, `backup` and `restore` take the gateway's " +
    "own settings in place of a key. Every other command runs on Node 20.3 or later, and loads no server " +
    "code.",
  "The result goes to stdout, and progress, notices and errors go to stderr. With `--json`, stdout is " +
    "one JSON value. Text from models and tools cannot drive the terminal: escape sequences and control " +
    "characters are removed, except that a terminal keeps colours. `--json` has the exact text, escaped.",
);

function summarize(command: Command): void {
  command.summary(command.description().split("\n\n")[0]!).commands.forEach(summarize);
}

export function createProgram(): Command {
  const program = new Command("muster").description(DESCRIPTION).version(manifest.version);
  for (const command of [
    gatewayCommand,
    agentCommand,
    runCommand,
    evalCommand,
    agentsCommand,
    sessionsCommand,
    tasksCommand,
    toolsCommand,
    approvalsCommand,
    questionsCommand,
    loginCommand,
    logoutCommand,
    peopleCommand,
    teamsCommand,
    keysCommand,
    secretsCommand,
    skillsCommand,
    authProfilesCommand,
    automationsCommand,
    sendersCommand,
    devicesCommand,
    logsCommand,
    auditCommand,
    usageCommand,
    configCommand,
    importCommand,
    dashboardCommand,
    doctorCommand,
    backupCommand,
    restoreCommand,
  ]) {
    program.addCommand(command());
  }
  summarize(program);
  return program;
}
