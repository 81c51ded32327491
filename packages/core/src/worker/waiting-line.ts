// Decides which of the runs that wait for a model go next. It reads nothing: the time and the news are given to it.

export interface Waiter {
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

/**
 * Runs that wait for the same models form a line. While those are down, one run of one line is let go in each round,
 * for each provider. Once one answers, the line's share doubles with each round, and halves when calls fail again.
 */
export class WaitingLines {
  #shares = new Map<string, number>();
  #lastRound = 0;

  /** `waiters` are in the order in which they were accepted. */
  release<W extends Waiter>(waiters: W[], newsOf: (model: string) => News, now: number): W[] {
    const lines = [...Map.groupBy(waiters, ({ models }) => models.toSorted().join(" "))];
    const lastTry = (line: W[]): number => line.reduce((latest, { triedAt }) => Math.max(latest, triedAt), 0);
    const shares = new Map<string, number>();
    const probed = new Set<string>();
    const released = lines
      .toSorted(([, a], [, b]) => lastTry(a) - lastTry(b))
      .flatMap(([key, line]) => {
        const open = (line[0]?.models ?? []).filter((model) => newsOf(model).waitUntil <= now);
        // Those that have gone longest without a try come first, so that one bad request cannot block the rest.
        const due = line.filter(({ notBefore }) => notBefore <= now).toSorted((a, b) => a.triedAt - b.triedAt);
        if (open.length === 0 || due.length === 0) return [];
        const share = Math.max(...open.map((model) => this.#nextShare(this.#shares.get(key) ?? 1, newsOf(model))));
        const providers = share === 0 ? open.map((model) => model.split("/", 1)[0] ?? "") : [];
        if (providers.some((provider) => probed.has(provider))) return [];
        for (const provider of providers) probed.add(provider);
        const going = due.slice(0, Math.max(1, share));
        shares.set(key, going.length);
        return going;
      });
    this.#shares = shares;
    this.#lastRound = now;
    return released;
  }

  /** Zero for a model that is down. */
  #nextShare(last: number, { answeredAt, failedAt }: News): number {
    if (failedAt >= this.#lastRound) return answeredAt > this.#lastRound ? Math.ceil(last / 2) : 0;
    return answeredAt > failedAt ? last * 2 : 0;
  }
}
