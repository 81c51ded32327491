import * as z from "zod";
import { agentIdSchema } from "./common.ts";

/** Whose work may use a secret: owners' alone, also that of keys held to some tools or sessions, or guests' too. */
export const SECRET_USERS = ["owners", "keys", "everyone"] as const;
export type SecretUsers = (typeof SECRET_USERS)[number];

export const secretNameSchema = z
  .string()
  .regex(/^[A-Za-z_]\w{0,99}$/, "a secret is named as a variable is: up to 100 letters, digits and _, no digit first");

/** All that can be read of a secret. No procedure returns its value. */
export interface Secret {
  name: string;
  /** The only hosts that its value is sent to. */
  hosts: string[];
  /** Agent ids, or `*` for all. */
  agents: string[];
  usableBy: SecretUsers;
  /** Team ids. Their operators' and members' work has it on that team's agents, whatever `agents` and `usableBy` say. */
  teams: string[];
  revision: string;
  updatedAt: string;
  updatedBy: string;
  /** Repeated use is recorded about once a minute. `by` is an agent's id, or the place in the config that names it. */
  lastUse: { at: string; by: string; host: string | null } | null;
}

/** What is left out stays as it is. A new secret, or a new host for one, needs `value`. */
export const setSecretInput = z.strictObject({
  /** The name of the variable that commands get. */
  name: secretNameSchema,
  /** At least 8 characters. Space around it is dropped. */
  value: z.string().trim().min(1).max(16_384).optional(),
  /** The only hosts that get it, as `api.example.com`, `*.example.com` or `127.0.0.1:8080`. */
  hosts: z.array(z.string().trim().min(1).max(300)).max(100).optional(),
  /** The agents whose commands have it, or `*`. */
  agents: z
    .array(z.union([z.literal("*"), agentIdSchema]))
    .max(1000)
    .optional(),
  /** The teams whose people's work also has it. */
  teams: z
    .array(z.string().regex(/^[\w-]{1,100}$/, "there is no team of this name or id"))
    .max(200)
    .optional(),
  /**
   * Whose work has it. `keys` adds members and keys that are held to some tools or sessions, and `everyone` adds
   * guests. Default: `owners`.
   */
  usableBy: z.enum(SECRET_USERS).optional(),
  /** The `revision` that the change was made from, or null to refuse a name that is taken. */
  baseRevision: z.string().max(100).nullish(),
});
export type SetSecretInput = z.output<typeof setSecretInput>;

export const secretInput = z.strictObject({ name: secretNameSchema });
export type SecretInput = z.output<typeof secretInput>;
