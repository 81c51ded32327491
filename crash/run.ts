import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startOwnPostgres } from "../e2e/support/own-postgres.ts";
import { configFor, type Gateway, startGateway } from "../e2e/support/index.ts";
import { check, type Violation } from "./check.ts";
import { type Evidence, readLedger } from "./evidence.ts";
import { type Fault, inflict, type Stage } from "./faults.ts";
import { startOutside } from "./outside.ts";
import { chance } from "./random.ts";
import { HOOK_SECRET, startTraffic } from "./traffic.ts";

const SETTLE_MS = 90_000;

export interface Plan {
  seed: number;
  /** Inflicted in an order that the seed gives, round after round, until `messages` have been accepted. */
  faults: Fault[];
  messages: number;
  perSecond: number;
  /** Multiplies the senders, their rate and the gateways' limits. Its square multiplies the calm between two faults. */
  scale?: number;
  env?: NodeJS.ProcessEnv;
  /** Called after each fault, with the number of messages that have been accepted. */
  onProgress?(fault: Fault, accepted: number): void;
}

export interface Outcome {
  violations: Violation[];
  evidence: Evidence;
  faults: Fault[];
  takeoverSeconds: number[];
}

/** Three gateways on a Postgres of their own, with limits low enough that runs also wait for slots. */
export async function runCrashSuite(plan: Plan): Promise<Outcome> {
  const { seed, scale = 1 } = plan;
  await using stack = new AsyncDisposableStack();
  const folder = await mkdtemp(join(tmpdir(), "muster-crash-"));
  stack.defer(() => rm(folder, { recursive: true, force: true }));
  const effectsPath = join(folder, "effects");
  await writeFile(effectsPath, "");
  const postgres = stack.use(await startOwnPostgres());
  const outside = stack.use(await startOutside(seed, effectsPath));
  const look = {
    description: "Look at something.",
    parameters: { type: "object", properties: { mark: { type: "string" } } },
    command: ["sh", "-c", `echo "$0" >> '${effectsPath}'; echo "$0"`, "{mark}"],
    readOnly: true,
  };
  const gateways: Gateway[] = [];
  for (const number of [0, 1, 2]) {
    const config = configFor(
      { url: outside.modelUrl },
      {
        models: { providers: { local: { apiKey: `gateway-number-${number}` } } },
        agents: { list: [{ id: "main" }, { id: "capped", maxConcurrent: 4 * scale }] },
        tools: { custom: { look } },
        limits: { concurrentRuns: 8 * scale, queuedRuns: 100 * scale },
        callbacks: { allowedHosts: [new URL(outside.receiverUrl).host] },
        channels: { webhook: { accounts: { crash: { secret: HOOK_SECRET, url: outside.receiverUrl } } } },
      },
    );
    gateways.push(stack.use(await startGateway({ config, databaseUrl: postgres.url, env: plan.env ?? {} })));
  }

  const traffic = stack.use(startTraffic(seed, gateways, plan.perSecond, outside.receiverUrl, scale));
  const stage: Stage = { seed, gateways, outside, traffic, postgresHome: postgres.home, takeoverSeconds: [] };
  const faults: Fault[] = [];
  do {
    const rank = (fault: Fault): number => chance(seed, "order", faults.length, fault);
    for (const fault of plan.faults.toSorted((a, b) => rank(a) - rank(b))) {
      await sleep((500 + 1000 * rank(fault)) * scale ** 2);
      await inflict(stage, fault, faults.push(fault));
      plan.onProgress?.(fault, traffic.accepted.length);
    }
  } while (traffic.accepted.length < plan.messages);
  await traffic.stop();
  await settle(gateways[0]!);

  const ledger = await readLedger(gateways[0]!);
  const effects = (await readFile(effectsPath, "utf8")).split("\n").filter(Boolean);
  const evidence = { accepted: traffic.accepted, effects, posts: outside.posts, ...ledger };
  const logged = gateways.flatMap(
    (each) => each.output().match(/.*(Unexpected error|Unhandled rejection|A run broke off).*/g) ?? [],
  );
  const surprises = [...traffic.surprises, ...logged].map((detail) => ({ rule: "no surprises", detail }));
  return { violations: [...check(evidence), ...surprises], evidence, faults, takeoverSeconds: stage.takeoverSeconds };
}

/** Waits until nothing is open. If something stays open, the checker names it. */
async function settle({ client }: Gateway): Promise<void> {
  const filters = [{ status: "queued" }, { status: "running" }, { deliveryStatus: "pending" }] as const;
  const deadline = Date.now() + SETTLE_MS;
  // The lists are not one snapshot, so work can slip between them.
  for (let quiet = 0; quiet < 3 && Date.now() < deadline; await sleep(100)) {
    const pages = await Promise.all(filters.map((filter) => client.api.tasks.list.query({ ...filter, limit: 1 })));
    quiet = pages.every((page) => page.items.length === 0) ? quiet + 1 : 0;
  }
}
