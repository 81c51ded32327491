import { type Approval, type ApprovalSubject, fullPage } from "@muster/client";
import { Command } from "commander";
import { answers, listOf, paged, type Paging, wholeNumber } from "../command.ts";
import { asciiJson } from "../safe-text.ts";
import { type Columns, printTable } from "../table.ts";
import { print } from "../terminal.ts";

/** Whole and escaped, since a person approves what they read here. */
const COLUMNS: Columns<{ id: string; agentId: string; subject: ApprovalSubject }> = {
  id: (row) => row.id,
  agent: (row) => row.agentId,
  workdir: (row) => asciiJson(row.subject.workdir),
  env: (row) => asciiJson(row.subject.env),
  tool: (row) => row.subject.tool,
  command: (row) => asciiJson(row.subject.command),
};

export function approvalsCommand(): Command {
  const approvals = new Command("approvals").description(
    "commands, tool calls and changes to guarded files that wait for a person",
  );
  const printDecision = ({ id, status }: Approval): void => print(`Approval ${id}: ${status}.`);
  answers(
    paged(listOf(approvals, "those that wait")).option("--all", "the decided ones too"),
    (api, { all, ...paging }: Paging & { all?: boolean }) =>
      fullPage(api.approvals.list, { status: all ? undefined : ("pending" as const), ...paging }),
    (page) =>
      printTable(page, {
        status: (approval) => approval.status,
        for: (approval) => approval.askerName,
        file: ({ subject }) => subject.file && asciiJson(subject.file),
        ...COLUMNS,
      }),
  );
  answers(
    approvals
      .command("allow <id>")
      .description("let it run")
      .option("--always", "this exact command, from now on: for owners if one asked, else for its asker")
      .option("--prefix <words>", 'likewise for each command that starts so, such as "kubectl get *"')
      .option("--expires-in <seconds>", "ask again after this long", wholeNumber),
    (api, id: string, { always, prefix, expiresIn }: { always?: boolean; prefix?: string; expiresIn?: number }) => {
      const decision = (always ?? prefix ?? expiresIn) ? "allow-always" : "allow-once";
      return api.approvals.decide.mutate({ id, decision, prefix, expiresInSeconds: expiresIn });
    },
    printDecision,
  );
  answers(
    approvals
      .command("always <prefix>")
      .description('let an agent\'s owners run such commands on the host unasked, as in "kubectl get *"')
      .option("--agent <id>", "if not the default one")
      .option("--expires-in <seconds>", "ask again after this long", wholeNumber),
    (api, prefix: string, { agent, expiresIn }: { agent?: string; expiresIn?: number }) =>
      api.approvals.allow.mutate({ agentId: agent, prefix, expiresInSeconds: expiresIn }),
    ({ id }) => print(`Always allowed, as ${id}.`),
  );
  answers(
    approvals.command("deny <id>").description("refuse it").option("--reason <text>", "told to the model"),
    (api, id: string, { reason }: { reason?: string }) => api.approvals.decide.mutate({ id, decision: "deny", reason }),
    printDecision,
  );
  answers(
    approvals.command("standing").description("the commands that are always allowed"),
    (api) => api.approvals.standing.query(),
    (page) =>
      printTable(page, {
        for: (row) => row.askerName ?? "owners",
        expires: (row) => row.expiresAt,
        covers: (row) => (row.prefix ? "prefix" : "exact"),
        ...COLUMNS,
      }),
  );
  answers(
    approvals.command("forget <id>").description("ask again for a command that was always allowed"),
    (api, id: string) => api.approvals.forget.mutate({ id }),
    () => print("Forgotten."),
  );
  return approvals;
}
