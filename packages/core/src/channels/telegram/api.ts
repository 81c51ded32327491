import { Api, GrammyError, HttpError } from "grammy";
import type { ChannelAccount } from "../../kernel/config.ts";
import { GroupMoved, refusal } from "../adapter.ts";

export const POLL_SECONDS = 25;

/** grammY declares its own copy of this type. */
export type Signal = Parameters<Api["getMe"]>[0];

export function apiOf(
  { settings: { botToken = "", apiRoot = "" } }: ChannelAccount,
  timeoutSeconds = POLL_SECONDS + 15,
): Api {
  return new Api(botToken, { apiRoot, timeoutSeconds });
}

export function explain(error: unknown): never {
  if (error instanceof GrammyError) {
    const { error_code: status, description, parameters } = error;
    if (parameters.migrate_to_chat_id) throw new GroupMoved(String(parameters.migrate_to_chat_id));
    throw refusal(`Telegram answered ${status}: ${description}`, status, parameters.retry_after);
  }
  // The cause's own message holds the URL, and so the token.
  const code = error instanceof HttpError && (error.error as NodeJS.ErrnoException).code;
  throw code ? new Error(`Telegram could not be reached (${code}).`) : error;
}
