import { setTimeout as sleep } from "node:timers/promises";
import { isRunning, postgresPid } from "../e2e/support/start-process.ts";
import { type Gateway, until } from "../e2e/support/index.ts";
import type { Outside } from "./outside.ts";
import { pick } from "./random.ts";
import type { Traffic } from "./traffic.ts";

const PATIENCE_MS = 90_000;

export interface Stage {
  seed: number;
  gateways: Gateway[];
  outside: Outside;
  traffic: Traffic;
  postgresHome: string;
  /** From each kill until another gateway asked the model for the victim's run. */
  takeoverSeconds: number[];
}

/** Each ends with the whole fleet serving again. */
export const FAULTS = {
  async kill(stage) {
    const { victim, seconds } = await strike(stage, "SIGKILL");
    stage.takeoverSeconds.push(seconds);
    await victim.restart();
  },
  /** It wakes with a reply in hand that asks for a command, which its heir has been asked for too. */
  async pause(stage) {
    const { victim } = await strike(stage, "SIGSTOP");
    await sleep(1000);
    await victim.kill("SIGCONT");
  },
  /** Killed at an arbitrary moment, and back before its lease has run out. */
  async bounce({ gateways, seed }, step) {
    const victim = pick(gateways, seed, "victim", step);
    await victim.kill();
    await victim.restart();
  },
  drain: ({ gateways, seed }, step) => pick(gateways, seed, "victim", step).restart(),
  /** SIGQUIT stops it with no checkpoint, so it starts by replaying its log. */
  async postgres({ postgresHome, seed }, step) {
    process.kill(postgresPid(postgresHome), pick(["SIGQUIT", "SIGINT"], seed, "signal", step));
    await sleep(2000);
  },
  /** Five restarts, each as soon as the last is over and some work has got through. */
  async flicker({ gateways, postgresHome, seed }, step) {
    const answers = (): Promise<unknown> => gateways[0]!.client.api.tasks.list.query({ limit: 1 }).catch(() => false);
    for (let count = 0; count < 5; count++) {
      const pid = postgresPid(postgresHome);
      process.kill(pid, pick(["SIGQUIT", "SIGINT"], seed, "signal", step, count));
      await until(() => !isRunning(pid), PATIENCE_MS);
      await until(answers, PATIENCE_MS);
      await sleep(300);
    }
  },
  /** Longer than a call's own retries, so that runs park. */
  async model({ gateways, outside }) {
    outside.outage = true;
    const running = () => gateways[0]!.client.api.tasks.list.query({ status: "running", limit: 200 });
    await until(async () => (await running()).items.some((task) => task.waitingOn === "model"), PATIENCE_MS);
    await sleep(3000);
    outside.outage = false;
  },
  /** A task that kills each gateway that runs it. They are started again, as a supervisor would. */
  async poison({ gateways, outside, traffic }, step) {
    const label = `p${step}-0`;
    const restarts = new Map<number, Promise<unknown>>();
    outside.onPoison = (number) => {
      const victim = gateways[number]!;
      const before = restarts.get(number) ?? Promise.resolve();
      restarts.set(
        number,
        before.then(() => victim.kill()).then(() => victim.restart()),
      );
    };
    await traffic.send({ label, sender: `agent:main:${label}`, via: "send" });
    const id = traffic.accepted.find((each) => each.label === label)!.taskId;
    const hasEnded = async ({ client }: Gateway): Promise<unknown> =>
      (await client.api.tasks.get.query({ id }).catch(() => null))?.finishedAt;
    await until(async () => (await sleep(200), hasEnded(gateways[0]!)), 2 * PATIENCE_MS);
    await Promise.all(restarts.values());
  },
} satisfies Record<string, (stage: Stage, step: number) => Promise<void>>;

export type Fault = keyof typeof FAULTS;

export async function inflict(stage: Stage, fault: Fault, step: number): Promise<void> {
  await FAULTS[fault](stage, step);
  for (const gateway of stage.gateways) await until(async () => (await gateway.fetch("/readyz")).ok, PATIENCE_MS);
}

/** Signals the next gateway that is about to be asked for a command, and waits until another has taken that run over. */
async function strike(
  { gateways, outside }: Stage,
  signal: NodeJS.Signals,
): Promise<{ victim: Gateway; seconds: number }> {
  let struck: { victim: Gateway; label: string; at: number } | undefined;
  let resumedAt = 0;
  outside.beforeCommand = async (number, label) => {
    if (label === struck?.label) resumedAt ||= performance.now();
    if (struck) return;
    struck = { victim: gateways[number]!, label, at: performance.now() };
    await struck.victim.kill(signal);
  };
  const { victim, at } = await until(() => struck, PATIENCE_MS);
  await until(() => resumedAt, PATIENCE_MS);
  outside.beforeCommand = null;
  return { victim, seconds: (resumedAt - at) / 1000 };
}
