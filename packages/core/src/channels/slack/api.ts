import {
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import type { ChannelAccount } from "../../kernel/config.ts";
import { refusal } from "../adapter.ts";

export const FILE_HOST = "https://files.slack.com";
/** Slack answers 200 with a code. These are the codes that say "not now". */
const PASSING = /^(?:rate_?limited|internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org)$/;

/** The SDK would print to the console what it also throws. */
export const quiet = (): void => {};
export const logger: Logger = {
  debug: quiet,
  info: quiet,
  warn: quiet,
  error: quiet,
  setLevel: quiet,
  setName: quiet,
  getLevel: () => LogLevel.ERROR,
};

export function optionsOf({ settings }: ChannelAccount): WebClientOptions {
  return {
    slackApiUrl: `${settings.apiRoot}/`,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: 25_000,
    logger,
  };
}

export function clientOf(account: ChannelAccount): WebClient {
  return new WebClient(account.settings.botToken, optionsOf(account));
}

export function explain(error: unknown): never {
  if (error instanceof WebAPIRateLimitedError) throw refusal("Slack's rate limit was reached.", 429, error.retryAfter);
  if (error instanceof WebAPIHTTPError) throw refusal(`Slack answered ${error.statusCode}.`, error.statusCode);
  if (!(error instanceof WebAPIPlatformError)) throw error ?? new Error("Slack closed the connection.");
  const { error: code, response_metadata: metadata } = error.data;
  throw refusal(`Slack answered: ${code}`, PASSING.test(code) ? 503 : 400, metadata?.retryAfter);
}
