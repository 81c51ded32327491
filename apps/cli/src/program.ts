import { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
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

export function createProgram(): Command {
  const program = new Command("muster").description(manifest.description).version(manifest.version);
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
  return program;
}
