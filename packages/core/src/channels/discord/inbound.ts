import {
  type APIChannel,
  type APIUser,
  ChannelType,
  type GatewayMessageCreateDispatchData as Message,
} from "discord-api-types/v10";
import type { ChannelAccount } from "../../kernel/config.ts";
import type { InboundMessage, Sender } from "../adapter.ts";
import { type Attachment, fetchFile } from "../attachments.ts";

const FILE_HOST = "https://cdn.discordapp.com";
const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];

const senderOf = (user: APIUser): Sender => ({ id: user.id, name: user.global_name ?? user.username });

/** `roleId` is the bot's own role, if the message mentions it. */
export function toInbound(
  account: ChannelAccount,
  me: APIUser,
  message: Message,
  room?: APIChannel,
  roleId?: string,
): InboundMessage {
  const { author, channel_id: channelId, guild_id: guildId, referenced_message: repliedTo } = message;
  // An ordinary channel's parent is its category.
  const parentId = room && THREADS.includes(room.type) && "parent_id" in room ? room.parent_id : null;
  return {
    id: message.id,
    address: guildId
      ? { kind: "group", peerId: parentId ?? channelId, threadId: parentId ? channelId : null }
      : { kind: "direct", peerId: author.id, threadId: null },
    label: room?.name ?? null,
    sender: senderOf(author),
    groupKeys: guildId ? [channelId, ...(parentId ? [parentId] : []), guildId] : [],
    mentioned: roleId !== undefined || [...message.mentions, repliedTo?.author].some((user) => user?.id === me.id),
    text: message.content.replace(new RegExp(`<@(?:!?${me.id}|&${roleId ?? me.id})>`, "g"), "").trim(),
    attachments: attachmentsOf(account, message),
    quoted: repliedTo
      ? {
          author: repliedTo.author.id === me.id ? null : senderOf(repliedTo.author),
          text: repliedTo.content,
          attachments: attachmentsOf(account, repliedTo),
        }
      : undefined,
  };
}

function attachmentsOf(account: ChannelAccount, { attachments }: Pick<Message, "attachments">): Attachment[] {
  const origins = [FILE_HOST, account.settings.apiRoot ?? FILE_HOST];
  return attachments.map(({ filename: name, content_type: mimeType, size, url }) => ({
    name,
    mimeType,
    bytes: size,
    open: (signal) => fetchFile(url, origins, { signal }),
  }));
}
