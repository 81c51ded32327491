import { type App, beginSingleSignOn, finishSingleSignOn } from "@muster/core";
import type { SignInMethods } from "@muster/protocol";
import { parseCookie, stringifySetCookie } from "cookie";
import { z } from "zod";
import { checkedCaller, maxBytes, setCookie, tokenSchema } from "./auth.ts";
import { type Route, route } from "./route.ts";

const CALLBACK = "/auth/oidc/callback";
/** Lax, since it must come back with the provider's redirect. */
const ATTEMPT_COOKIE = { path: CALLBACK, httpOnly: true, sameSite: "lax" } as const;
/** A page of the dashboard, which is static: unlike a route, it needs no cookie to load and does nothing by loading. */
const PAGE = /^\/[\w-]*(\?[!-~]{0,1000})?$/;

/** Each attempt has its own, so that two tabs can sign in at once. */
function attemptCookie(state: string): string {
  return `muster_attempt_${state.replaceAll(/\W/g, "").slice(0, 12)}`;
}

export function singleSignOnRoutes(app: App): Route[] {
  return [
    route({
      method: "GET",
      path: "/auth/methods",
      summary: "Whether people sign in through an identity provider",
      open: true,
      handle(): SignInMethods {
        const { signIn } = app.config.current;
        return { provider: signIn?.label ?? null, keyDays: signIn?.keyDays ?? null };
      },
    }),
    route({
      method: "POST",
      path: "/auth/oidc/start",
      summary: "Begin a sign-in at the identity provider",
      open: true,
      maxBytes,
      input: z.object({ next: z.string().default("/"), invitation: tokenSchema.optional() }),
      async handle({ next, invitation }, request, reply) {
        const caller = checkedCaller(app, request);
        // The browser knows its own address best, whatever a proxy passes on.
        const origin = request.headers.origin ?? `${caller.secure ? "https" : "http"}://${caller.host}`;
        const { url, state, attempt } = await beginSingleSignOn(app, {
          redirectUrl: origin + CALLBACK,
          next: PAGE.test(next) ? next : "/",
          invitation,
        });
        const lifetime = { secure: origin.startsWith("https:"), expires: attempt.expiresAt };
        const cookie = { name: attemptCookie(state), value: attempt.token, ...ATTEMPT_COOKIE, ...lifetime };
        reply.header("set-cookie", stringifySetCookie(cookie));
        return { url };
      },
    }),
    route({
      method: "GET",
      path: CALLBACK,
      summary: "Where the identity provider sends the browser back to",
      open: true,
      input: z.looseObject({ state: z.string().default("") }),
      async handle({ state }, request, reply) {
        const caller = checkedCaller(app, request);
        const name = attemptCookie(state);
        const sealed = parseCookie(request.headers.cookie ?? "")[name] ?? "";
        const { searchParams } = new URL(request.url, "http://gateway");
        const result = await finishSingleSignOn(app, sealed, searchParams, caller);
        reply.header("set-cookie", stringifySetCookie({ name, value: "", ...ATTEMPT_COOKIE, maxAge: 0 }));
        if ("failure" in result)
          return reply.redirect(`${result.next}${result.next.includes("?") ? "&" : "?"}refused=${result.failure}`);
        return setCookie(reply, { ...caller, secure: caller.secure || result.secure }, result.cookie).redirect(
          result.next,
        );
      },
    }),
  ];
}
