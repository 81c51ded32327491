import {
  acceptInvitation,
  type App,
  type Browser,
  type BrowserCookie,
  readInvitation,
  redeemCliCode,
  signInWithKey,
  signInWithLink,
  signOut,
} from "@muster/core";
import { cliLoginInput, MusterError } from "@muster/protocol";
import { stringifySetCookie } from "cookie";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { type Caller, callerOf, checkHost, checkOrigin, cookieName, cookieOf } from "../http/caller.ts";
import { type Route, route } from "./route.ts";

/** Anyone may post here, and parsing a large body holds the gateway up. */
export const maxBytes = 4096;
export const tokenSchema = z.string().max(200);

export function checkedCaller(app: App, { raw }: FastifyRequest): Caller & Browser {
  const caller = callerOf(app, raw);
  checkHost(app, caller);
  checkOrigin(app, raw, caller);
  return { ...caller, userAgent: raw.headers["user-agent"] };
}

export function authRoutes(app: App): Route[] {
  return [
    route({
      method: "POST",
      path: "/auth/sign-in",
      summary: "Trade a key for the dashboard's cookie",
      open: true,
      maxBytes,
      input: z.object({ key: z.string().trim().min(1).max(1000) }),
      async handle({ key }, request, reply) {
        const caller = checkedCaller(app, request);
        return setCookie(reply, caller, await signInWithKey(app, key, caller))
          .code(204)
          .send();
      },
    }),
    route({
      method: "GET",
      path: "/auth/link",
      summary: "Trade a one-time link for the dashboard's cookie",
      open: true,
      input: z.object({ token: z.string().max(1000) }),
      async handle({ token }, request, reply) {
        const caller = checkedCaller(app, request);
        try {
          return setCookie(reply, caller, await signInWithLink(app, token, caller)).redirect("/");
        } catch (error) {
          if (error instanceof MusterError && error.type === "unauthorized") return reply.redirect("/?link=expired");
          throw error;
        }
      },
    }),
    route({
      method: "POST",
      path: "/auth/invitation",
      summary: "Whom an invitation is for. This does not use it up",
      open: true,
      maxBytes,
      input: z.object({ token: tokenSchema }),
      handle: ({ token }, request) => readInvitation(app, token, checkedCaller(app, request).address),
    }),
    route({
      method: "POST",
      path: "/auth/join",
      summary: "Trade an invitation for the dashboard's cookie",
      open: true,
      maxBytes,
      input: z.object({ token: tokenSchema }),
      async handle({ token }, request, reply) {
        const caller = checkedCaller(app, request);
        return setCookie(reply, caller, await acceptInvitation(app, token, caller))
          .code(204)
          .send();
      },
    }),
    route({
      method: "POST",
      path: "/auth/cli",
      summary: "Trade the code that the dashboard showed for a key of that person",
      open: true,
      maxBytes,
      input: cliLoginInput,
      handle: (input, request) => redeemCliCode(app, input, checkedCaller(app, request).address),
    }),
    route({
      method: "POST",
      path: "/auth/sign-out",
      summary: "End the cookie's sign-in",
      open: true,
      maxBytes,
      async handle(_input, request, reply) {
        const caller = checkedCaller(app, request);
        const token = cookieOf(request.raw, caller);
        if (token) await signOut(app, token);
        return setCookie(reply, caller, { token: "", expiresAt: new Date(0) })
          .code(204)
          .send();
      },
    }),
  ];
}

export function setCookie(reply: FastifyReply, caller: Caller, { token, expiresAt }: BrowserCookie): FastifyReply {
  const secure = caller.secure || (reply.request.headers.origin?.startsWith("https:") ?? false);
  const options = { path: "/", httpOnly: true, sameSite: "strict", secure, expires: expiresAt } as const;
  return reply.header("set-cookie", stringifySetCookie({ name: cookieName(caller), value: token, ...options }));
}
