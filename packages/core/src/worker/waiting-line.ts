// Decides which of the runs that wait for a model go next. It reads nothing: the time and the news are given to it.

export interface Waiter {
  id: string;
  /** Any one of these will do. */
  models: string[];
  /** When it last asked one of them; 0 if it never has. */
  triedAt: number;
  notBefore: number;
}

/** What the fleet knows of a model, in milliseconds since 1970. */
export interface News {
  answeredAt: number;
  failedAt: number;
  /** The end of the wait that its provider named. */
  waitUntil: number;
}

/** The runs of a line that were last let go. */
interface Batch {
  at: number;
  ids: Set<string>;
}

/**
 * Runs that wait for the same models form a line. While those are down, one run of one line is let go in each round,
 * for each provider. Once one answers, each batch is twice the last, and less by as much as that one failed.
 */
export class WaitingLines {
  #batches = new Map<string, Batch>();

  /** `waiters` are in the order in which they were accepted. */
  release<W extends Waiter>(waiters: W[], newsOf: (model: string) => News, now: number): W[] {
    const lines = Map.groupBy(waiters, ({ models }) => models.toSorted().join(" "));
    const lastTry = (line: W[]): number => line.reduce((latest, { triedAt }) => Math.max(latest, triedAt), 0);
    this.#batches = new Map([...this.#batches].filter(([key]) => lines.has(key)));
    const probed = new Set<string>();
    return [...lines]
      .toSorted(([, a], [, b]) => lastTry(a) - lastTry(b))
      .flatMap(([key, line]) => {
        const open = (line[0]?.models ?? []).filter((model) => newsOf(model).waitUntil <= now);
        // Those that have gone longest without a try come first, so that one bad request cannot block the rest.
        const due = line.filter(({ notBefore }) => notBefore <= now).toSorted((a, b) => a.triedAt - b.triedAt);
        if (open.length === 0 || due.length === 0) return [];
        const last = this.#batches.get(key);
        const isUp = open
          .map(newsOf)
          .some(({ answeredAt, failedAt }) => answeredAt > Math.min(failedAt, last?.at ?? now));
        const providers = isUp ? [] : open.map((model) => model.split("/", 1)[0] ?? "");
        if (providers.some((provider) => probed.has(provider))) return [];
        for (const provider of providers) probed.add(provider);
        const going = due.slice(0, isUp ? sizeAfter(last, line) : 1);
        this.#batches.set(key, { at: now, ids: new Set(going.map(({ id }) => id)) });
        return going;
      });
  }
}

/** Batches grow while over about 70% of their runs get through, so chance failures do not keep them small. */
function sizeAfter(last: Batch | undefined, line: Waiter[]): number {
  if (!last) return 2;
  const through = last.ids.size - line.filter(({ id }) => last.ids.has(id)).length;
  return Math.max(1, Math.ceil((2 * through ** 2) / last.ids.size));
}
