import { setImmediate as afterInput } from "node:timers/promises";

/**
 * Runs `work` for one key at a time. The calls that arrive during a round share the next, so a busy gateway does less
 * for each call, and no call is answered by a round that began before it.
 */
export function inRounds<Item, Result>(
  work: (items: [Item, ...Item[]]) => Promise<Result>,
): (key: string, item: Item) => Promise<Result> {
  const latest = new Map<string, { items: Item[]; begun: boolean; result: Promise<Result>; over: Promise<void> }>();
  return (key, item) => {
    const before = latest.get(key);
    if (before && !before.begun) {
      before.items.push(item);
      return before.result;
    }
    const items: [Item, ...Item[]] = [item];
    const result = (before?.over ?? Promise.resolve()).then(async () => {
      // The requests that have arrived but are not read yet can still join.
      await afterInput();
      round.begun = true;
      return work(items);
    });
    const forget = (): void => {
      if (latest.get(key) === round) latest.delete(key);
    };
    const round = { items, begun: false, result, over: result.then(forget, forget) };
    latest.set(key, round);
    return result;
  };
}
