import { fullPage, type Question, readAnswer } from "@muster/client";
import { Command } from "commander";
import { answers, listOf, paged, type Paging } from "../command.ts";
import type { Api } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { printTable } from "../table.ts";
import { print } from "../terminal.ts";

export function questionsCommand(): Command {
  const questions = new Command("questions").description("what agents ask, and wait to be told");
  const printOutcome = ({ id, status }: Question): void => print(`Question ${id}: ${status}.`);
  answers(
    paged(listOf(questions, "those that wait")).option("--all", "the closed ones too"),
    (api, { all, ...paging }: Paging & { all?: boolean }) =>
      fullPage(api.questions.list, { status: all ? undefined : ("pending" as const), ...paging }),
    (page) =>
      printTable(page, {
        id: (row) => row.id,
        status: (row) => row.status,
        agent: (row) => row.agentId,
        for: (row) => row.askerName,
        questions: (row) =>
          row.questions
            .map(({ question, options }) => `${question} (${options.map(({ label }) => label).join(" / ")})`)
            .join("  "),
      }),
  );
  answers(
    questions
      .command("answer <id> <answers...>")
      .description("one answer for each of its questions: an option's number or label, or your own words"),
    answer,
    printOutcome,
  );
  answers(
    questions.command("skip <id>").description("let the agent go on without an answer"),
    (api, id: string) => api.questions.answer.mutate({ id, answers: null }),
    printOutcome,
  );
  return questions;
}

async function answer(api: Api, id: string, typed: string[]): Promise<Question> {
  const { questions } = await api.questions.get.query({ id });
  if (typed.length !== questions.length)
    throw new Failure(
      `It asks ${questions.length}, and ${typed.length} answers were given. Put each answer in quotes.`,
      EXIT.usage,
    );
  const given = questions.map((item, at) => [item.id, readAnswer(item, typed[at] ?? "")] as const);
  return api.questions.answer.mutate({ id, answers: Object.fromEntries(given) });
}
