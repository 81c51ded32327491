import type { Agent, BudgetStatus, ModelInfo, ProviderStatus } from "@muster/client";
import type { Api } from "../connect.ts";
import { failed, type Finding, passed, warned } from "./finding.ts";

const SLOW_MS = 10_000;
const NETWORK_FIX = "Check the provider's baseUrl and key, and the network from the gateway's machine.";

export function checkModel({ model, modelProblem, runtime }: Agent, providers: ProviderStatus[]): Finding[] {
  if (modelProblem) return [failed("model", `${model ?? "The agent"} cannot be used.`, modelProblem)];
  if (!model) return [passed("model", `Its ${runtime} program chooses the model.`)];
  const provider = providers.find(({ id }) => model.startsWith(`${id}/`));
  const lastError = provider?.models.find((each) => each.model === model)?.lastError;
  if (provider?.credential === "rejected") {
    const fix = `Replace the key, on the dashboard or in models.providers.${provider.id}.apiKey.`;
    return [failed("credentials", `${provider.id} rejected its credential. ${lastError ?? ""}`, fix)];
  }
  if (lastError) return [warned("model", `The last call to ${model} failed: ${lastError}`, NETWORK_FIX)];
  return [passed("model", provider ? `${model}; its credential is ${provider.credential}.` : `${model} is set.`)];
}

/** What the gateway takes the agent's model to be, from the config, the model's server and the catalog. */
export function checkAbilities({ model, id }: Agent, models: ModelInfo[]): Finding[] {
  const info = models.find((each) => each.model === model);
  if (!info) return [];
  const { contextWindow, serverWindow, server, input, tools, thinkingLevels } = info;
  const message =
    `${model}${server ? ` on ${server}` : ""}: ${contextWindow ? `a window of ${contextWindow} tokens` : "its window is unknown"}; ` +
    `reads ${input.join(" and ")}; ${tools ? "calls" : "cannot call"} tools; thinking: ${thinkingLevels.join(", ")}.`;
  const setting = `the model's entry in models.providers.${info.model.split("/", 1)[0]}.models`;
  const fixes = [
    contextWindow === null && `Check that its server is up, or set contextWindow in ${setting}.`,
    serverWindow !== null &&
      serverWindow < (contextWindow ?? 0) &&
      `Its server reports only ${serverWindow}: raise that, or remove contextWindow from ${setting}.`,
    !tools && `For ${id} to use tools, choose a model or a chat template that has them.`,
  ].filter(Boolean);
  return [fixes.length > 0 ? warned("abilities", message, fixes.join(" ")) : passed("abilities", message)];
}

export async function probeModel(api: Api, { model, modelProblem }: Agent): Promise<Finding[]> {
  if (!model || modelProblem) return [];
  const [id = "", ...name] = model.split("/");
  const { error, durationMs } = await api.providers.test.mutate({ id, model: name.join("/") });
  if (error !== null) return [failed("network", `${model} did not answer: ${error}`, NETWORK_FIX)];
  const message = `${model} answered in ${durationMs} ms.`;
  return [
    durationMs > SLOW_MS
      ? warned("network", message, "Use a faster model, or check the network.")
      : passed("network", message),
  ];
}

export function checkSpending(
  { id, thinking, fallbacks }: Agent,
  budgets: BudgetStatus[],
  file: string | null,
): Finding[] {
  function raise({ rule, used, unit }: BudgetStatus): string {
    const doubled = unit === "usd" ? Math.ceil(used * 200) / 100 : used * 2;
    return file ? `raise ${rule} in ${file}.` : `raise it: muster config set ${rule} ${doubled || 1}`;
  }
  const spent = budgets
    .filter(({ subject, used, limit }) => (subject === "all" || subject === `agent:${id}`) && used >= limit)
    .map((budget) =>
      failed(
        "budget",
        `${budget.period === "day" ? "Today's" : "This month's"} ${budget.limit} ${budget.unit} are spent.`,
        `Wait for ${budget.resetsAt.slice(0, 10)} at 00:00 UTC, or ${raise(budget)}`,
      ),
    );
  const message = `Thinking is ${thinking}; fallbacks: ${fallbacks.join(", ") || "none"}; long contexts are compacted.`;
  const costly = thinking === "high" || thinking === "xhigh";
  const fix = 'To spend less, set thinkingLevel to "low" or "off", and list cheaper models in model.fallbacks.';
  return [...spent, costly ? warned("tokens", message, fix) : passed("tokens", message)];
}
