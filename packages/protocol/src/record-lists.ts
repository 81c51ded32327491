import * as z from "zod";
import { agentIdSchema, idSchema, pageInput } from "./common.ts";

/** For a list of records, such as people or secrets, whose cursor is opaque. */
export const recordPageInput = z.object({ ...pageInput, cursor: z.string().max(2000).nullish() });
/** The same for a list that was released without pages, and so is whole unless `limit` is given. */
export const optionalPageInput = recordPageInput.extend({ limit: pageInput.limit.unwrap().optional() });
export type RecordPageInput = z.output<typeof optionalPageInput>;

export const listBudgetsInput = optionalPageInput.extend({
  nearlySpent: z.boolean().optional().describe("If true, only those of which 80% or more is spent"),
});
export type ListBudgetsInput = z.output<typeof listBudgetsInput>;

export const listSignInsInput = optionalPageInput.extend({ id: idSchema });
export type ListSignInsInput = z.output<typeof listSignInsInput>;

export const listPeopleInput = recordPageInput.extend({
  search: z.string().trim().max(200).optional().describe("A part of a name, an email or a team's name"),
  linked: z.boolean().optional().describe("Whether a chat sender is linked to them"),
});
export type ListPeopleInput = RecordPageInput & Omit<z.output<typeof listPeopleInput>, "limit">;

export const listKeysInput = optionalPageInput.extend({ personId: idSchema.optional() });
export type ListKeysInput = z.output<typeof listKeysInput>;

export const listErasuresInput = recordPageInput.extend({ personId: idSchema.optional() });
export type ListErasuresInput = RecordPageInput & { personId?: string | undefined };

export const listSendersInput = optionalPageInput.extend({ approved: z.boolean().optional() });
export type ListSendersInput = z.output<typeof listSendersInput>;

export const listStandingInput = optionalPageInput.extend({ cursor: pageInput.cursor });
export type ListStandingInput = z.output<typeof listStandingInput>;

export const listVersionsInput = recordPageInput.extend({ agentId: agentIdSchema });
export type ListVersionsInput = RecordPageInput & { agentId: string };
