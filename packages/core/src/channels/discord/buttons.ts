import type { REST } from "@discordjs/rest";
import type { ChatButton } from "@muster/protocol";
import {
  type APIInteraction,
  type APIInteractionResponse,
  type APIMessageTopLevelComponent,
  ButtonStyle,
  ComponentType,
  InteractionResponseType,
  InteractionType,
  MessageFlags,
  Routes,
} from "discord-api-types/v10";
import { type Listening, shortLabel } from "../adapter.ts";

export function rowOf(buttons: ChatButton[]): APIMessageTopLevelComponent {
  return {
    type: ComponentType.ActionRow,
    components: buttons.map((button) => ({
      type: ComponentType.Button,
      style: ButtonStyle.Secondary,
      label: shortLabel(button),
      custom_id: button.command,
    })),
  };
}

export async function takePress(rest: REST, listening: Listening, interaction: APIInteraction): Promise<void> {
  const user = interaction.member?.user ?? interaction.user;
  if (interaction.type !== InteractionType.MessageComponent || !user) return;
  const content = await listening.press({ senderId: user.id, command: interaction.data.custom_id });
  const body: APIInteractionResponse = content
    ? {
        type: InteractionResponseType.ChannelMessageWithSource,
        data: { content, flags: MessageFlags.Ephemeral, allowed_mentions: { parse: [] } },
      }
    : { type: InteractionResponseType.DeferredMessageUpdate };
  // Discord refuses this after three seconds. The press has had its effect all the same.
  await rest
    .post(Routes.interactionCallback(interaction.id, interaction.token), {
      body,
      auth: false,
      signal: listening.signal,
    })
    .catch(() => {});
}
