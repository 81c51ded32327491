import { type Approval, type ApprovalSubject, fullPage } from "@muster/client";
import { Command } from "commander";
import { answers, listOf, paged, type Paging } from "../command.ts";
import { asciiJson } from "../safe-text.ts";
import { type Columns, printTable } from "../table.ts";
import { print } from "../terminal.ts";

/** Whole and escaped, since a person approves what they read here. */
const COLUMNS: Columns<{ id: string; agentId: string; subject: ApprovalSubject }> = {
  id: (row) => row.id,
  agent: (row) => row.agentId,
  workdir: (row) => asciiJson(row.subject.workdir),
  env: (row) => asciiJson(row.subject.env),
  command: (row) => asciiJson(row.subject.command),
};

export function approvalsCommand(): Command {
  const approvals = new Command("approvals").description(
    "commands and changes to guarded files that wait for a person",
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
      .option("--always", "this exact command, from now on: for owners if one asked, else for its asker"),
    (api, id: string, { always }: { always?: boolean }) =>
      api.approvals.decide.mutate({ id, decision: always ? "allow-always" : "allow-once" }),
    printDecision,
  );
  answers(
    approvals.command("deny <id>").description("refuse it").option("--reason <text>", "told to the model"),
    (api, id: string, { reason }: { reason?: string }) => api.approvals.decide.mutate({ id, decision: "deny", reason }),
    printDecision,
  );
  answers(
    approvals.command("standing").description("the commands that are always allowed"),
    (api) => api.approvals.standing.query(),
    (page) => printTable(page, { for: (row) => row.askerName ?? "owners", ...COLUMNS }),
  );
  answers(
    approvals.command("forget <id>").description("ask again for a command that was always allowed"),
    (api, id: string) => api.approvals.forget.mutate({ id }),
    () => print("Forgotten."),
  );
  return approvals;
}
