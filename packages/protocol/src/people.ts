import * as z from "zod";
import { agentIdSchema, baseInput, idSchema, nameSchema } from "./common.ts";

/** From the widest. A role holds for its own team's agents, and no others. */
export const TEAM_ROLES = ["operator", "member", "viewer"] as const;
export type TeamRole = (typeof TEAM_ROLES)[number];

/** What a grant knows of the person who holds it. */
export interface Holder {
  id: string;
  name: string;
  admin: boolean;
  teams: { id: string; name: string; role: TeamRole; agents: string[] }[];
}

export interface Person {
  id: string;
  name: string;
  email: string | null;
  admin: boolean;
  /** The identity provider that they sign in with. */
  issuer: string | null;
  teams: { id: string; name: string; role: TeamRole; fromProvider: boolean }[];
  /** The chat senders that are linked to them, by principal id. */
  senders: string[];
  createdAt: string;
  leftAt: string | null;
  /** Covers the name, the email and `admin`. */
  revision: string;
}

export interface Team {
  id: string;
  name: string;
  agents: string[];
  members: { id: string; name: string; role: TeamRole; fromProvider: boolean }[];
  createdAt: string;
  /** Covers the name and the agents. */
  revision: string;
}

/** The names that anyone who signs in may choose from, as when they share a session. */
export interface Directory {
  people: { id: string; name: string; email: string | null }[];
  teams: { id: string; name: string }[];
}

const emailSchema = z.string().trim().toLowerCase().max(254).pipe(z.email("this is not an email address"));
const agentsSchema = z.array(agentIdSchema).max(200);

export const createPersonInput = z.strictObject({
  name: nameSchema,
  email: emailSchema.nullish(),
  admin: z.boolean().default(false),
  teams: z
    .array(z.strictObject({ teamId: idSchema, role: z.enum(TEAM_ROLES) }))
    .max(200)
    .default([]),
});
export type CreatePersonInput = z.output<typeof createPersonInput>;

/** What is left out stays as it is. */
export const updatePersonInput = z.strictObject({
  ...baseInput,
  id: idSchema,
  name: nameSchema.optional(),
  email: emailSchema.nullish(),
  admin: z.boolean().optional(),
});
export type UpdatePersonInput = z.output<typeof updatePersonInput>;

export const createTeamInput = z.strictObject({ name: nameSchema, agents: agentsSchema.default([]) });
export type CreateTeamInput = z.output<typeof createTeamInput>;

export const updateTeamInput = z.strictObject({
  ...baseInput,
  id: idSchema,
  name: nameSchema.optional(),
  agents: agentsSchema.optional(),
});
export type UpdateTeamInput = z.output<typeof updateTeamInput>;

export const linkSenderInput = z.strictObject({
  personId: idSchema,
  channel: z.string().min(1).max(100),
  account: z.string().min(1).max(100).default("default"),
  senderId: z
    .string()
    .trim()
    .min(1)
    .max(200)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, "an id holds no control characters"),
});
export type LinkSenderInput = z.output<typeof linkSenderInput>;

/** `sender` is as `Person.senders` has it. */
export const unlinkSenderInput = z.strictObject({
  sender: z
    .string()
    .min(1)
    .max(500)
    .regex(/^[^\0]*$/, "an id holds no NUL"),
});

export const setMemberInput = z.strictObject({
  teamId: idSchema,
  personId: idSchema,
  /** Null takes the person out of the team. */
  role: z.enum(TEAM_ROLES).nullable(),
  /** The role that was read, or `none`. */
  ...baseInput,
});
export type SetMemberInput = z.output<typeof setMemberInput>;
