import { createContext, use, useSyncExternalStore } from "react";

/** Whose drafts the page shows, so that one who signs in after another's session has lapsed finds none of theirs. */
export const DraftOwner = createContext("");

/**
 * `tab` outlives a reload, in session storage. `memory` is for text that may hold a secret, and is written nowhere.
 * `spent` is such text once it has been sent, so a reload drops it without asking.
 */
export type DraftPlace = "tab" | "memory" | "spent";

const PREFIX = "draft:";
const drafts = new Map<string, unknown>();
const listeners = new Set<() => void>();
/** The drafts that a reload would lose. The browser asks first while there are any. */
const unstored = new Set<string>();

globalThis.addEventListener?.("beforeunload", (event) => {
  if (unstored.size > 0) event.preventDefault();
});

function read(key: string): unknown {
  if (!drafts.has(key)) drafts.set(key, JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined);
  return drafts.get(key);
}

function write(key: string, draft: unknown, place: DraftPlace): void {
  drafts.set(key, draft);
  sessionStorage.removeItem(key);
  unstored.delete(key);
  if (draft !== undefined && place !== "spent" && !(place === "tab" && store(key, draft))) unstored.add(key);
  for (const listener of listeners) listener();
}

/** False if it is too large: the storage holds a few megabytes. */
function store(key: string, draft: unknown): boolean {
  try {
    sessionStorage.setItem(key, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function forgetDrafts(): void {
  const keys = [...drafts.keys(), ...Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX))];
  for (const key of keys) write(key, undefined, "memory");
}

type SetDraft<T> = (next: T | undefined | ((current: T | undefined) => T | undefined)) => void;

/** State that outlives its component. It is JSON, and `undefined` is no draft. The setter works after unmounting too. */
export function useKeptDraft<T extends object>(name: string, place: DraftPlace = "tab"): [T | undefined, SetDraft<T>] {
  const key = `${PREFIX}${use(DraftOwner)}:${name}`;
  const current = (): T | undefined => read(key) as T | undefined;
  return [
    useSyncExternalStore(subscribe, current, () => undefined),
    (next) => write(key, typeof next === "function" ? next(current()) : next, place),
  ];
}
