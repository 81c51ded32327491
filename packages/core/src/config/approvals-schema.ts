// Who approves an agent's requests.
import { z } from "zod";
import { CHANNEL_NAMES } from "../channels/registry.ts";
import type { ApprovalRules, ChatAddress } from "../kernel/config.ts";
import { configError, type Warn } from "./config-error.ts";
import { serviceId } from "./resolve-senders.ts";
import { field, type Located } from "./spellings.ts";

const names = z.array(z.string().trim().min(1).max(500)).max(200);

export const approvalsSchema = z.strictObject({
  approvers: names
    .optional()
    .describe(
      "Who alone may allow: an email, `person:<id>`, `team:<name>`, `key:<id>`, or a chat sender as " +
        "`telegram:42` or `slack:work:U0123ABCD`",
    ),
  rooms: names
    .optional()
    .describe(
      "Group chats that also get each request, as `slack:C0123ABCD`. Everyone there reads it, and only " +
        "approvers can decide it",
    ),
  selfApproval: z
    .boolean()
    .optional()
    .describe(
      "`false` forbids allowing one's own request, through any of one's keys or linked senders. It holds " +
        "for work that the agent hands on, too. Default: `true`",
    ),
});

/** Each key is taken whole from the last block that has it. */
export function resolveApprovals(blocks: Located<z.output<typeof approvalsSchema>>[], warn: Warn): ApprovalRules {
  const entries = (key: "approvers" | "rooms"): Located<string>[] => {
    const list = field(blocks, key).at(-1);
    return list?.value.map((value, index) => ({ value, path: [...list.path, index] })) ?? [];
  };
  const approvers = entries("approvers").map(approverName);
  const rooms = entries("rooms");
  if (rooms[0] && approvers.length === 0) warn(rooms[0].path, "no request is sent there until approvers are named");
  return {
    approvers,
    rooms: rooms.map((room) => chatAddress(room, "group", "a group chat, as slack:C0123ABCD")),
    selfApproval: field(blocks, "selfApproval").at(-1)?.value ?? true,
  };
}

function approverName(entry: Located<string>): string {
  const { value } = entry;
  if (/^(?:person|team|key):./i.test(value)) return value.toLowerCase().replace(/:\s+/, ":");
  if (/^[^\s:@]+@[^\s:@]+$/.test(value)) return `person:${value.toLowerCase()}`;
  const expected = "an email, person:<id>, team:<name>, key:<id>, or a chat sender as telegram:42";
  const { channel, account, id } = chatAddress(entry, "direct", expected);
  return `sender:${channel}:${account}:${id}`;
}

function chatAddress({ value, path }: Located<string>, kind: "direct" | "group", expected: string): ChatAddress {
  const [, prefix = "", account = "default", id = "*"] = /^(?:sender:)?(\w+):(?:(\w[\w-]*):)?(.+)$/.exec(value) ?? [];
  const channel = CHANNEL_NAMES.find((name) => name === prefix.toLowerCase());
  if (!channel || id === "*") throw configError(path, `"${value}" names nobody; write ${expected}`);
  return { channel, account: account.toLowerCase(), id: serviceId(channel, kind, id, path) };
}
