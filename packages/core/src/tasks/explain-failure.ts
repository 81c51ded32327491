import type { AssistantMessage, Explanation, Step, Task } from "@muster/protocol";

type Refusal = NonNullable<AssistantMessage["refusal"]>;

export const NO_OUTPUT = "The model gave no output that satisfies the schema";
export const CUT_OFF = "The reply was cut off by the model's output limit, and could not be completed.";

export const CUT_AS_ASKED = "The reply reached the request's own limit on output tokens.";

const OUTAGE = "limits.modelOutageSeconds";

function settingIn(error: string | null): string | undefined {
  return /\(((?:limits|budget|agents)\.[\w.-]+)\)\.$/.exec(error ?? "")?.[1];
}

/** The provider was away, or would not serve the account. Any other request would have failed as well. */
export function wasProvidersFault(error: string | null, refusal: Refusal | undefined): boolean {
  const status = refusal && !refusal.contextFull ? refusal.status : 0;
  return settingIn(error) === OUTAGE || [401, 402, 403, 429].includes(status) || status >= 500;
}

/** Says why a task ended as it did and what to do next. Its `error` keeps the exact words. */
export function explainFailure(task: Task, steps: Step[], refusal: Refusal | undefined): Explanation | null {
  if (task.status === "lost") {
    return {
      cause: "The gateway stopped while it was working on this, so the outcome is unknown.",
      advice: "Check what it had already changed, and why the gateway stopped, before you run it again.",
    };
  }
  if (task.status === "timed_out") {
    const longest = steps.toSorted((a, b) => lengthOf(b) - lengthOf(a))[0];
    const where = longest ? ` Its longest step was ${describe(longest)}.` : "";
    return { cause: `It ran out of time.${where}`, advice: "Give it a longer time limit, or less to do." };
  }
  if (task.status !== "failed") return null;

  if (task.diverged) {
    return {
      cause: "The model made a call for which the record has no answer. The call was not run.",
      advice: "If the call is a good one, replay with live tools, or give the case an answer for it.",
    };
  }
  if (task.error?.startsWith(NO_OUTPUT)) {
    return {
      cause: "The model's answers did not satisfy the output schema.",
      advice: "Check that the message asks for what the schema describes, or use a stronger model.",
    };
  }
  const setting = settingIn(task.error);
  if (setting === OUTAGE) {
    return {
      cause: `Its model was not available for as long as a run may wait (${setting}).`,
      advice: "Retry once the provider is back, or give the agent a fallback model.",
    };
  }
  if (setting) {
    return {
      cause: `The gateway stopped it at the limit ${setting}.`,
      advice: "If the work was on course, raise that setting and retry.",
    };
  }
  if (task.kind === "tool")
    return { cause: "The tool reported a failure.", advice: "Correct the call and make it again." };
  if (task.error === CUT_AS_ASKED)
    return { cause: CUT_AS_ASKED, advice: "Raise max_tokens in the client, or leave it out." };
  if (task.error === CUT_OFF)
    return { cause: "The model's reply had no end.", advice: "Ask for less at once, or raise the model's maxTokens." };
  const last = steps.at(-1);
  if (last?.kind !== "model" || !last.failed) {
    return { cause: "The run could not go on.", advice: "Put right what the error names, then retry." };
  }
  const { cause, advice } = explainModelCall(last.name, refusal);
  const ran = steps.filter((step) => step.kind === "tool" && !step.failed).length;
  const caution =
    ran === 0 ? "" : ` ${ran === 1 ? "One tool call" : `${ran} tool calls`} had already run, which a retry may repeat.`;
  return { cause, advice: advice + caution };
}

function explainModelCall(model: string, refusal: Refusal | undefined): Explanation {
  const fallback = "Retry now, or give the agent a fallback model.";
  if (!refusal) return { cause: `The call to ${model} ended without a usable answer.`, advice: fallback };
  const { status, contextFull } = refusal;
  const answered = (what: string): string => `The provider of ${model} ${what} (HTTP ${status}).`;
  if (contextFull) {
    return {
      cause: answered("found the request too long"),
      advice: "Reset the session, or use a model with a larger context.",
    };
  }
  if (status === 401 || status === 403) {
    return { cause: answered("did not accept the credential"), advice: "Correct the provider's API key, then retry." };
  }
  if (status === 402 || status === 429) {
    return {
      cause: answered("was at a rate limit or out of quota"),
      advice: `Check the account's limits. ${fallback}`,
    };
  }
  if (status >= 500) return { cause: answered("was down or overloaded"), advice: fallback };
  return {
    cause: answered("refused the request"),
    advice: "The same request is likely to fail again: see the error for what to change.",
  };
}

function lengthOf({ startedAt, endedAt }: Step): number {
  return Date.parse(endedAt ?? startedAt) - Date.parse(startedAt);
}

function describe({ kind, name }: Step): string {
  return kind === "model" || kind === "tool" ? `a call to ${name}` : name.toLowerCase();
}
