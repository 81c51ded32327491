import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { shellWord } from "@muster/protocol";
import { Command } from "commander";
import { helpText, withJson } from "../command.ts";
import { gatewayUrl, isLocal, withGateway } from "../connect.ts";
import { checkGateway, type Focus } from "../doctor/gateway.ts";
import { checkMachine } from "../doctor/machine.ts";
import { EXIT, Failure } from "../failure.ts";
import { type Finding, failed, passed } from "../doctor/finding.ts";
import { notReady } from "../readiness.ts";
import { oneLine } from "../safe-text.ts";
import { print, printJson } from "../terminal.ts";

export function doctorCommand(): Command {
  return withJson(new Command("doctor"))
    .description(
      helpText(
        "check the gateway and its agents, and name the fix for each problem",
        "For an agent that does not answer, it checks that the gateway is ready, the key works and the config " +
          "loaded; that the model has a credential that was not rejected, a known window, and tools; that no " +
          "session has stalled or waits for approval; the last run; and the budgets.",
        "For a sign-in that fails, it checks that the identity provider answers and knows the client, and " +
          "that each team that a group gives has an agent.",
        "For a tool that fails, it checks what policy leaves the model, the calls that were denied in the " +
          "last day, that the workspace is writable, that the programs of own tools, runtimes and skills exist, " +
          "and that Docker answers.",
        "For slow or costly replies, it checks the median time of recent runs, the number of tools, the " +
          "thinking level, the fallbacks, and contexts over 70% of their window or 100,000 tokens.",
        "It looks at each agent's latest 10 sessions and 50 tasks. The workspace, programs and Docker are " +
          "checked on the gateway that answers, and need an admin key. With a local gateway down, it checks " +
          "what holds the port, the home's permissions, and the config file's syntax or, with no file, the " +
          "shell's provider keys.",
      ),
    )
    .option("--agent <id>", "only this agent")
    .option("--probe", "also send each agent's model one short request, and time it")
    .action(async ({ json, ...focus }: Focus & { json?: boolean }) => {
      const findings: Finding[] = [];
      for await (const finding of examine(focus)) {
        findings.push(finding);
        if (!json) printFinding(finding);
      }
      const ok = findings.every(({ status }) => status !== "fail");
      if (json) printJson({ ok, findings });
      else if (findings.some(({ fix }) => fix?.includes("muster "))) tellOfAlias();
      if (!ok) process.exitCode = EXIT.failed;
    });
}

async function* examine(focus: Focus): AsyncGenerator<Finding> {
  try {
    const problem = await notReady();
    if (problem) {
      yield failed("gateway", problem.message, problem.fix);
      if (isLocal(gatewayUrl())) yield* await checkMachine();
      return;
    }
    yield passed("gateway", `Ready at ${gatewayUrl()}.`);
    yield* await withGateway(({ api }) => checkGateway(api, focus));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    yield failed(
      "access",
      error.message,
      "Check MUSTER_URL and MUSTER_KEY. The admin key is admin.key in the gateway's home.",
    );
  }
}

/** In a checkout there is no `muster` command, and so no remedy could be pasted. */
function tellOfAlias(): void {
  if (process.env.PATH?.split(delimiter).some((folder) => existsSync(join(folder, "muster")))) return;
  const command = `node ${shellWord(process.argv[1] ?? "")}`;
  print(`\nIf this shell has no such command, first run: alias muster=${shellWord(command)}`);
}

function printFinding({ status, check, agentId, message, fix }: Finding): void {
  print(oneLine(`${status.padEnd(4)}  ${agentId ? `${agentId}: ` : ""}${check}: ${message}`));
  if (fix) print(oneLine(`      Fix: ${fix}`));
}
