import type { ChatButton } from "@muster/protocol";
import type { KnownBlock } from "@slack/web-api";
import { shortLabel } from "../adapter.ts";

const SECTION_CHARS = 3000;

/** The posts for one text in Slack's markup. A section holds less than a message, so a long text goes ahead of its buttons. */
export function postsOf(text: string, buttons?: ChatButton[] | null): { text: string; blocks?: KnownBlock[] }[] {
  if (!buttons) return [{ text }];
  const actions: KnownBlock = {
    type: "actions",
    elements: buttons.map((button, at) => ({
      type: "button",
      action_id: `muster_${at}`,
      text: { type: "plain_text", text: shortLabel(button) },
      value: button.command,
    })),
  };
  if (text.length > SECTION_CHARS) return [{ text }, { text: "Choose:", blocks: [actions] }];
  // Without `verbatim`, Slack makes mentions of plain names.
  return [{ text, blocks: [{ type: "section", text: { type: "mrkdwn", text, verbatim: true } }, actions] }];
}
