import type { History, Page } from "@muster/protocol";

interface Paging {
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

interface List<Input, Answer> {
  query(input: Input): Promise<Answer>;
}

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 200;

/** A page of large rows is shorter than its `limit`. This reads on until it has that many, or there are no more. */
export async function fullPage<Input extends Paging, Item>(
  list: List<NoInfer<Input>, Page<Item>>,
  input: Input,
): Promise<Page<Item>> {
  const pages = await pagesUpToLimit(list, input);
  return { items: pages.flatMap((page) => page.items), nextCursor: pages.at(-1)?.nextCursor ?? null };
}

/** Every item of a list, however many pages that takes. */
export async function allPages<Input extends object, Item>(
  list: List<NoInfer<Input> & Paging, Page<Item>>,
  input: Input,
): Promise<{ items: Item[] }> {
  const pages = await pagesUpToLimit(list, { ...input, limit: Infinity });
  return { items: pages.flatMap((page) => page.items) };
}

/** As `fullPage`, for `sessions.history`, whose pages go back in time while each reads forward. */
export async function fullHistory<Input extends Paging>(
  history: List<NoInfer<Input>, History>,
  input: Input,
): Promise<History> {
  return (await pagesUpToLimit(history, input)).reduce((newer, older) => ({
    ...newer,
    items: [...older.items, ...newer.items],
    compactions: [...older.compactions, ...newer.compactions],
    nextCursor: older.nextCursor,
  }));
}

async function pagesUpToLimit<Input extends Paging, Answer extends Page<unknown>>(
  list: List<Input, Answer>,
  input: Input,
): Promise<Answer[]> {
  const pages: Answer[] = [];
  let { limit = DEFAULT_LIMIT, cursor } = input;
  do {
    const page = await list.query({ ...input, limit: limit === Infinity ? MAX_LIMIT : limit, cursor });
    pages.push(page);
    limit -= page.items.length;
    cursor = page.nextCursor;
  } while (cursor && limit > 0);
  return pages;
}
