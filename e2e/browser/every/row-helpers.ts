import { expect } from "@playwright/test";
import { hook } from "../../support/chat/webhook.ts";
import type { Given, Use } from "./world.ts";

export const NEW = "It makes something new.";
export const ONE_WAY = "It does one thing, whatever the record holds.";
export const READS = "It changes nothing.";

/** An assertion to make later: that what `read` gives has at least what `expected` has. */
export const has = (read: () => Promise<unknown>, expected: unknown) => async () =>
  expect({ value: await read() }).toMatchObject({ value: expected });

export async function agent({ api, id }: Given) {
  await api.agents.create.mutate({ id });
  const settings = async () => (await api.agents.settings.query({ agentId: id })).settings;
  const listed = async () => (await api.agents.list.query()).items.find((each) => each.id === id);
  return { at: `/agents?id=${id}`, settings, listed };
}

/** The only sender, so that the page has one button of each kind. */
export async function sender({ api, gateway, id }: Given, approved: boolean) {
  for (const each of (await api.senders.list.query()).items) await api.senders.revoke.mutate({ id: each.id });
  const write = () => hook(gateway, { conversation: id, sender: id, text: "Hello" });
  await write();
  const read = async () => (await api.senders.list.query()).items;
  if (approved) await api.senders.approve.mutate({ id: (await read())[0]!.id, owner: false });
  return { at: "/conversations?view=channels", write, read };
}

export function textFile(
  read: () => Promise<{ text: string | null; revision: string | null }>,
  write: (text: string, baseRevision: string | null) => Promise<unknown>,
) {
  return {
    type: { text: "Mine.\n" },
    bad: { text: "a\0b" },
    theirs: {
      save: async () => write("Theirs.\n", (await read()).revision),
      shows: /-Theirs.*\+Mine/,
      kept: has(read, { text: "Theirs.\n" }),
    },
    done: has(read, { text: "Mine.\n" }),
  } satisfies Partial<Use>;
}
