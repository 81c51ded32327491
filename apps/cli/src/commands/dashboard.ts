import { Command } from "commander";
import { answers, helpText } from "../command.ts";
import { gatewayKey, gatewayUrl } from "../connect.ts";
import { print } from "../terminal.ts";

export function dashboardCommand(): Command {
  const dashboard = new Command("dashboard").description(
    helpText("print a link that signs one browser in, as this key", "The link works once, within 24 hours."),
  );
  answers(
    dashboard,
    async (api) => {
      const { token } = await api.auth.link.mutate({ key: gatewayKey() });
      return { url: `${gatewayUrl()}/auth/link?token=${token}` };
    },
    ({ url }) => print(url),
  );
  return dashboard;
}
