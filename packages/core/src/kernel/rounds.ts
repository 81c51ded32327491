/** With this many calls a round is worth beginning, so that Postgres works on it while the gateway reads on. */
const ENOUGH = 8;

interface Round<Item, Result> {
  items: Item[];
  begun: boolean;
  /** Ends its wait for more calls. */
  begin?: () => void;
  result: Promise<Result>;
  over: Promise<void>;
}

/**
 * Runs `work` for one key at a time. The calls that arrive during a round share the next, so a busy gateway does less
 * for each call, and no call is answered by a round that began before it.
 */
export function inRounds<Item, Result>(
  work: (items: [Item, ...Item[]]) => Promise<Result>,
): (key: string, item: Item) => Promise<Result> {
  const latest = new Map<string, Round<Item, Result>>();
  return (key, item) => {
    const before = latest.get(key);
    if (before && !before.begun) {
      if (before.items.push(item) === ENOUGH) before.begin?.();
      return before.result;
    }
    const items: [Item, ...Item[]] = [item];
    const result = (before?.over ?? Promise.resolve()).then(async () => {
      // The requests that have arrived but are not read yet can still join.
      if (items.length < ENOUGH) await new Promise<void>((begin) => setImmediate((round.begin = begin)));
      round.begun = true;
      return work(items);
    });
    const forget = (): void => {
      if (latest.get(key) === round) latest.delete(key);
    };
    const round: Round<Item, Result> = { items, begun: false, result, over: result.then(forget, forget) };
    latest.set(key, round);
    return result;
  };
}
