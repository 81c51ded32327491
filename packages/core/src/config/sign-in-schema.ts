import { nameSchema, TEAM_ROLES } from "@muster/protocol";
import { z } from "zod";
import { isLoopbackHost, targetOf } from "../kernel/network.ts";
import { httpUrl } from "./outside-schema.ts";

const text = z.string().trim().min(1);

function isSafeIssuer(issuer: string): boolean {
  const url = URL.parse(issuer);
  return !url || url.protocol === "https:" || isLoopbackHost(targetOf(url).host);
}

const groupSchema = z
  .strictObject({
    group: text.describe("The group's name, exactly as the provider sends it"),
    team: nameSchema.optional().describe("The team that it gives. A missing one is made, with no agents"),
    role: z.enum(TEAM_ROLES).default("member").describe("The role in that team. Of several, the widest counts"),
    admin: z.boolean().default(false).describe("Whether it makes its people admins"),
  })
  .refine(({ team, admin }) => team !== undefined || admin, "name a team, or set admin: true");

export const signInSchema = z
  .strictObject({
    issuer: httpUrl
      .refine(isSafeIssuer, "expected https://, unless the provider is on this machine")
      .transform((url) => url.replace(/\/\.well-known\/openid-configuration\/?$/, ""))
      .describe("The provider's issuer URL. It must be `https://`, unless it is on loopback"),
    clientId: text.describe("The id under which Muster is registered there"),
    clientSecret: text.optional().describe("Its secret, best written as `${VAR}`. A public client has none"),
    clientAuth: z
      .enum(["post", "basic"])
      .optional()
      .describe("How the secret is sent. Default: `post`, if it is offered"),
    label: nameSchema.default("single sign-on").describe('The button reads "Continue with <label>"'),
    scopes: z
      .array(text)
      .optional()
      .describe("The scopes to ask for, besides `openid`. Default: `profile`, `email` and, if it is offered, `groups`"),
    groupsClaim: text
      .default("groups")
      .describe("The claim that holds the groups, or a path such as `realm_access.roles`"),
    groups: z.array(groupSchema).default([]).describe("What each group gives"),
    unmapped: z
      .enum(["refuse", "admit"])
      .default("refuse")
      .describe("`admit` lets in anyone whom the provider signs in, with no team"),
    hours: z.number().positive().max(720).default(12).describe("How long a sign-in lasts"),
    keyDays: z.int().min(1).max(3650).default(30).describe("The longest life of a key that a person makes"),
  })
  .describe("Single sign-on, by OpenID Connect");
