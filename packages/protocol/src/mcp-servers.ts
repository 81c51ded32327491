import * as z from "zod";

export interface McpServerStatus {
  name: string;
  /** Null for a program. */
  host: string | null;
  /** `needs_sign_in` also when it is signed in, and has asked for a wider scope. */
  status: "connected" | "needs_sign_in" | "unavailable";
  /** Why it is unavailable. */
  problem: string | null;
  tools: string[];
  signedIn: { by: string; at: string } | null;
}

export const mcpServerInput = z.strictObject({ name: z.string().min(1).max(30) });
export type McpServerInput = z.output<typeof mcpServerInput>;

export const beginMcpSignInInput = mcpServerInput.extend({
  redirectUrl: z
    .url({ protocol: /^https?$/ })
    .max(2000)
    .describe("The page to which the provider sends the browser back"),
});
export type BeginMcpSignInInput = z.output<typeof beginMcpSignInInput>;

/** The query with which the browser came back. */
export const finishMcpSignInInput = z.strictObject({
  state: z.string().min(1).max(200),
  code: z.string().min(1).max(10_000),
  iss: z.string().max(2000).optional(),
});
export type FinishMcpSignInInput = z.output<typeof finishMcpSignInInput>;
