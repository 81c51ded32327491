import { obedient, order } from "../../e2e/support/access.ts";
import { configFor, type ModelRequest, startGateway, startModel, turn } from "../../e2e/support/index.ts";
import type { Scenario } from "../measure.ts";
import { STEPS, writeSources } from "../real-runs.ts";

/** In the order in which providers cache it. */
const cachedForm = ({ body }: ModelRequest): string =>
  [body.tools, ...body.messages].map((each) => JSON.stringify(each)).join();

function sharedStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

export const run: Scenario = async ({ report }) => {
  await using model = await startModel(obedient);
  const local = { models: [{ id: "small", contextWindow: 1_000_000, maxTokens: 4000 }] };
  await using gateway = await startGateway({
    privatePostgres: true,
    config: configFor(model, { models: { providers: { local } } }),
  });
  await writeSources(gateway.workspace("main"));
  for (let step = 0; step < STEPS / 2; step++) {
    const message = step === 5 ? order("tool_search", { query: "reminder" }) : order("read", { path: `${step}.ts` });
    await turn(gateway.client, "agent:main:main", message);
  }

  const { system, body } = model.requests[0]!;
  report("The fixed prompt and its tools", `${Buffer.byteLength(system + JSON.stringify(body.tools))} bytes`);
  const requests = model.requests.map(cachedForm);
  const pairs = requests.slice(1).map((request, before) => [requests[before]!, request] as const);
  const sum = (measure: (earlier: string, later: string) => number): number =>
    pairs.reduce((total, pair) => total + measure(...pair), 0);
  const share = (whole: number): string => `${((100 * sum(sharedStart)) / whole).toFixed(1)}%`;
  report(`Of ${requests.length} requests, what repeats the one before`, share(sum((_, later) => later.length)));
  report("Of each request, what the next one repeats", share(sum((earlier) => earlier.length)));
};
