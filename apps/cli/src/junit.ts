import type { CaseReport, EvalReport } from "@muster/client";
import { describeComparison, describeUnscored, NOT_COMPARED } from "@muster/protocol";

interface Fault {
  kind: "failure" | "error";
  text: string;
}

/** XML 1.0 cannot hold most control characters at all, even escaped. */
function escape(text: string): string {
  const legal = text.replaceAll(/[^\t\n\r\u0020-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu, "\uFFFD");
  return legal.replaceAll(/[<>&"\n]/g, (each) => `&#${each.codePointAt(0)};`);
}

/** Why the candidate did not pass a case each time, if it did not. */
export function faultOf({ candidate: { trials } }: CaseReport): Fault | null {
  const failed = trials.find(({ outcome }) => outcome === "failed" || outcome === "diverged");
  const first = failed ?? trials.find(({ outcome }) => outcome !== "passed");
  if (!first) return null;
  return { kind: failed ? "failure" : "error", text: `${first.modelJudged ? "Model-judged: " : ""}${first.reason}` };
}

function faultOfComparison(report: EvalReport): Fault | null {
  const { run, comparison, unscored } = report;
  if (comparison?.verdict === "worse") return { kind: "failure", text: describeComparison(comparison) };
  if (unscored > 0) return { kind: "error", text: run.error ?? describeUnscored(report) };
  return comparison ? null : { kind: "error", text: run.error ?? NOT_COMPARED };
}

/** A test for each case, by the candidate's trials, and one for the comparison if there is a baseline. */
export function toJUnit(report: EvalReport): string {
  const { run, cases } = report;
  const tests = cases.map((each) => {
    const { passed, trials, medianMs } = each.candidate;
    const tasks = trials.flatMap(({ taskId }) => taskId ?? []).join(", ");
    const detail = `${passed} of ${trials.length} passed. Tasks: ${tasks}`;
    return { name: each.name, seconds: (medianMs ?? 0) / 1000, fault: faultOf(each), detail };
  });
  if (run.baseline) {
    const fault = faultOfComparison(report);
    tests.push({ name: "No worse than the baseline", seconds: 0, fault, detail: fault?.text ?? "" });
  }
  const count = (kind: string): number => tests.filter(({ fault }) => fault?.kind === kind).length;
  const totals = `tests="${tests.length}" failures="${count("failure")}" errors="${count("error")}"`;
  const suite = escape(`${run.agentId}.${run.set}`);
  const lines = tests.map(({ name, seconds, fault, detail }) => {
    const inner = fault ? `<${fault.kind} message="${escape(fault.text)}">${escape(detail)}</${fault.kind}>` : "";
    return `    <testcase classname="${suite}" name="${escape(name)}" time="${seconds}">${inner}</testcase>\n`;
  });
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite name="${suite}" ${totals}>
${lines.join("")}  </testsuite>
</testsuites>
`;
}
