import { z } from "zod";
import { parkUntilAnswer } from "../../runs/questions.ts";
import type { Tool } from "../tool.ts";

const text = (max: number): z.ZodString => z.string().trim().min(1).max(max);
const differ = (names: string[]): boolean => new Set(names.map((name) => name.toLowerCase())).size === names.length;

const question = z.strictObject({
  id: text(64)
    .regex(/^[a-z][a-z\d_]*$/i, "expected a name in snake_case")
    .describe("The answer's key, in snake_case"),
  header: text(200).describe("Up to 12 characters"),
  question: text(1000),
  options: z
    .array(z.strictObject({ label: text(200), description: z.string().max(500).optional() }))
    .min(2)
    .max(4)
    .refine((options) => differ(options.map(({ label }) => label)), "two options have the same label"),
  multiSelect: z.boolean().optional(),
});

const parameters = z.strictObject({
  questions: z
    .array(question)
    .min(1)
    .max(3)
    .refine((questions) => differ(questions.map(({ id }) => id)), "two questions have the same id"),
  /** How long to wait. It is held between 30 and 3,600. Default: 900. */
  timeoutSeconds: z.number().optional().describe("30 to 3600. Default 900"),
});

/**
 * It is offered only in a run whose asker is there to answer. The model reads `{status: "answered", answers: {answers:
 * {<id>: [...]}}}`. If the question is skipped or expires, it reads `status: "no_answer"` and goes on.
 */
export const askUserTool: Tool<z.infer<typeof parameters>> = {
  name: "ask_user",
  description:
    "Ask the user for a decision that only they can make, and wait for it. Prefer one question. " +
    "They can always answer in their own words, so add no Other option. Never ask for a credential.",
  parameters,
  groups: ["agents", "openclaw"],
  profiles: ["coding", "messaging"],
  notFor: ["subagents"],
  everyday: true,
  changes: () => true,
  unavailableAt({ rights, caller, agent }) {
    if (rights.attended && !caller && agent.runtime.type !== "acp") return null;
    return {
      layer: "asker",
      rule: "interactive",
      reason: "ask_user is offered only in a run whose asker is there to answer",
    };
  },
  async execute({ questions, timeoutSeconds = 900 }, { ctx: { app } }) {
    const items = app.secrets
      .value(questions)
      .map((item) => ({ ...item, header: item.header.slice(0, 12).toWellFormed() }));
    const seconds = Math.min(Math.max(Math.round(timeoutSeconds), 30), 3600);
    return { wait: { park: (tx, task) => parkUntilAnswer(app, tx, task, items, seconds) } };
  },
};
