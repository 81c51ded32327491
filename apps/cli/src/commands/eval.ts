import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { EvalReport, Score } from "@muster/client";
import { describeComparison, describeCostAndTime, describeUnscored, NOT_COMPARED } from "@muster/protocol";
import { Command, InvalidArgumentError } from "commander";
import { candidateOf, type CandidateOptions, withCandidate } from "../candidate.ts";
import { answers, helpText, wholeNumber, withJson } from "../command.ts";
import { gatewayUrl, withGateway } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { faultOf, toJUnit } from "../junit.ts";
import type { WrittenSet } from "../set-file.ts";
import { printTable, shorten } from "../table.ts";
import { note, print, printJson, write } from "../terminal.ts";
import { cancelOnSignal } from "../waiting.ts";

const PROGRESS_MS = 10_000;

interface Options extends CandidateOptions {
  agent?: string;
  against?: string;
  repeats?: number;
  live?: boolean;
  judge?: string;
  minPass: number;
  junit?: string;
  json?: boolean;
}

export function evalCommand(): Command {
  const command = new Command("eval").description("run a set of cases on a version of an agent, or compare two");
  const verb = (name: string, isDefault = false): Command =>
    command.command(name, { isDefault }).option("--agent <id>", "by default, the file's or the default one");
  withCandidate(withJson(verb("run <set>", true)), "try the version with this id")
    .description(
      helpText(
        "run a YAML or JSON file, or a stored set; exit with 4 if it does not pass",
        "It exits with 4 if too few trials pass, or if the candidate is worse by more than noise. It exits " +
          "with 1 if the run was stopped or a trial is unscored. A case is repeated up to 10 times. A file is " +
          "not stored as a set, and Ctrl-C cancels the run.",
      ),
    )
    .option("--against <version>", "compare with this version: current, or an id")
    .option("--repeats <n>", "how often to run each case; 1 by default", wholeNumber)
    .option("--live", "run the tools, each trial in a folder of its own")
    .option("--judge <model>", "the model for rubrics; by default, the agent's")
    .option("--min-pass <percent>", "how many of the trials must pass", percent, 100)
    .option("--junit <file>", "write the result as JUnit XML")
    .action(run);
  answers(
    command.command("list").description("list the stored sets"),
    (api) => api.evals.sets.query(),
    (page) => printTable(page, { agent: (row) => row.agentId, set: (row) => row.set, cases: (row) => row.cases }),
  );
  answers(
    verb("export <set>").description("print a stored set as a YAML file"),
    (api, set: string, { agent }: Options) => api.evals.export.mutate({ set, agentId: agent }),
    ({ text, notices }) => {
      write("stdout", text);
      for (const notice of notices) note(`[${notice}]`);
    },
  );
  answers(
    verb("import <file>").description("store a file as a set, in place of the set of its name"),
    async (api, file: string, { agent }: Options) => api.evals.import.mutate(await readSet(file, agent)),
    ({ cases }) => print(`Cases stored: ${cases}`),
  );
  answers(
    verb("remove <set>").description("remove a stored set; its tasks and its runs stay"),
    (api, set: string, { agent }: Options) => api.evals.removeSet.mutate({ set, agentId: agent }),
    ({ cases }) => print(`Cases removed: ${cases}`),
  );
  return command;
}

function percent(text: string): number {
  const value = Number.parseFloat(text);
  if (!/^[\d.]+%?$/.test(text) || !(value <= 100)) throw new InvalidArgumentError("Expected a number from 0 to 100.");
  return value;
}

async function readSet(file: string, agent: string | undefined): Promise<WrittenSet> {
  return (await import("../set-file.ts")).readSet(file, agent);
}

async function run(given: string, options: Options): Promise<void> {
  const { agent, against: baseline, repeats, judge, junit } = options;
  const isFile = /^-$|\.(ya?ml|json)$/i.test(given) || (existsSync(given) && statSync(given).isFile());
  const set = isFile ? await readSet(given, agent) : { set: given, agentId: agent };
  const candidate = candidateOf(options);
  const tools = options.live ? "live" : "recorded";
  const report = await withGateway(async (client) => {
    const { evals } = client.api;
    const starting = evals.start.mutate({ ...set, candidate, baseline, repeats, judge, tools });
    using stop = cancelOnSignal("evaluation", async () => evals.cancel.mutate(await starting));
    const { id } = await starting;
    note(`[${gatewayUrl()}/evals?run=${id}]`);
    let saidAt = Date.now();
    const ended = await client.waitForEvaluation(id, {
      onProgress({ done, trials }) {
        if (Date.now() - saidAt < PROGRESS_MS) return;
        saidAt = Date.now();
        note(`[${done} of ${trials} trials]`);
      },
    });
    if (stop.signalled) throw new Failure("Interrupted. The evaluation was cancelled.", EXIT.interrupted);
    return ended;
  });
  (options.json ? printJson : printReport)(report);
  if (junit) save(junit, toJUnit(report));
  requirePass(report, options.minPass);
}

function save(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  } catch (error) {
    throw new Failure(`Cannot write ${file}: ${(error as Error).message}`);
  }
}

function summaryOf({ passed, scored, modelJudged, meanCost, medianMs }: Score): string {
  const figures = meanCost === null ? "" : `, $${meanCost.toFixed(4)} each, median ${medianMs} ms`;
  return `${passed} of ${scored} passed${modelJudged > 0 ? ` (${modelJudged} model-judged)` : ""}${figures}`;
}

function printReport({ run: ran, cases, candidate, baseline, comparison }: EvalReport): void {
  const share = (score: Score | null): string | null => score && `${score.passed}/${score.scored}`;
  printTable(
    { items: cases },
    {
      case: (row) => shorten(row.name, 40),
      ...(baseline && { baseline: (row) => share(row.baseline) }),
      passed: (row) => share(row.candidate),
      ...(baseline && { change: (row) => row.change }),
      why: (row) => shorten(faultOf(row)?.text ?? "", 120),
    },
  );
  if (baseline) print(`Baseline ${ran.baseline}: ${summaryOf(baseline)}`);
  print(`${baseline ? "Candidate" : "Version"} ${ran.candidate}: ${summaryOf(candidate)}`);
  if (comparison) print(`${describeComparison(comparison)}\n${describeCostAndTime(comparison)}`);
  else if (baseline && !ran.error) print(NOT_COMPARED);
}

function requirePass(report: EvalReport, minPass: number): void {
  const { run: ran, candidate, comparison, unscored, cases } = report;
  const { passed, scored } = candidate;
  const all = cases.flatMap((each) => each.candidate.trials).length;
  if (ran.error) throw new Failure(`The evaluation was stopped. ${ran.error}`);
  if (comparison?.verdict === "worse") throw new Failure("The candidate is worse than the baseline.", EXIT.unexpected);
  // Too few pass only if that would be so whatever the unscored trials had given.
  if (100 * (passed + all - scored) < minPass * all)
    throw new Failure(`${passed} of ${all} trials passed, and ${minPass}% must.`, EXIT.unexpected);
  if (unscored > 0 || scored === 0) throw new Failure(describeUnscored(report));
}
