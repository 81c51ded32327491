import * as z from "zod";

export const signInLinkInput = z.strictObject({
  key: z.string().trim().min(1).max(1000).describe("The caller's own key, which the link will sign in as"),
});
export type SignInLinkInput = z.output<typeof signInLinkInput>;
