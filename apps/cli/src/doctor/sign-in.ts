import type { Api } from "../connect.ts";
import { failed, type Finding, passed, warned } from "./finding.ts";

/** Says nothing where there is no identity provider. */
export async function checkSignIn(api: Api): Promise<Finding[]> {
  const check = await api.doctor.signIn.query();
  if (!check) return [];
  const { issuer, problem, idleTeams } = check;
  return [
    problem
      ? failed(
          "sign-in",
          `Nobody can sign in through ${issuer}: ${problem}`,
          "Check that the gateway reaches it, and signIn.issuer, signIn.clientId and signIn.clientSecret.",
        )
      : passed("sign-in", `${issuer} answers, and does not refuse the client.`),
    ...idleTeams.map((team) =>
      warned(
        "sign-in",
        `signIn.groups puts people in the team "${team}", which has no agent.`,
        "Give it agents on the Teams page. To see which teams there are: muster teams list",
      ),
    ),
  ];
}
