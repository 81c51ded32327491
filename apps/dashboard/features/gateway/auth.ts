import type { ErrorBody, SignInMethods } from "@muster/protocol";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";

/** These go over plain HTTP, because they need no sign-in or must set its cookie. They fail as any call does. */
async function callAuth<Answer>(path: string, init?: RequestInit): Promise<Answer> {
  const response = await fetch(`/auth/${path}`, init);
  if (response.ok) return (response.status === 204 ? undefined : await response.json()) as Answer;
  const { error } = (await response.json()) as { error: ErrorBody };
  throw Object.assign(new Error(error.message), { data: error });
}

export function postAuth<Answer = void>(
  action: "sign-in" | "sign-out" | "invitation" | "join" | "oidc/start",
  body: object,
): Promise<Answer> {
  const headers = { "content-type": "application/json" };
  return callAuth(action, { method: "POST", headers, body: JSON.stringify(body) });
}

export function useSignInMethods(): UseQueryResult<SignInMethods> {
  return useQuery({
    queryKey: ["auth", "methods"],
    queryFn: () => callAuth<SignInMethods>("methods"),
    networkMode: "always",
    staleTime: 0,
  });
}
