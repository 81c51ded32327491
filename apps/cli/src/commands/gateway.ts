import { Command, Option } from "commander";
import { answers, commaList } from "../command.ts";
import { gatewayUrl } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { notReady } from "../readiness.ts";
import { printFields } from "../table.ts";
import { print } from "../terminal.ts";

type Server = typeof import("@muster/gateway");

export function gatewayCommand(): Command {
  const gateway = new Command("gateway").description("the server");
  gateway
    .command("run")
    .description("serve the dashboard and the API until interrupted; MUSTER_* variables are its settings")
    .action(run);
  gateway
    .command("install")
    .description("write a service that runs the gateway with this shell's settings")
    .addOption(new Option("--for <manager>", "by default, this system's").choices(["systemd", "launchd"]))
    .option("--user", "a service of the user's own, even for root")
    .option("--env <names>", "more variables to keep, such as those that the config names", commaList)
    .option("--force", "replace an earlier one")
    .action((options: Parameters<Server["installService"]>[1]) =>
      onHost(({ installService }) => installService(process.env, options)),
    );
  gateway
    .command("rotate-secret")
    .description("encrypt what is stored under a new MUSTER_SECRET; stop every gateway first")
    .action(() => onHost(({ rotateSecret }) => rotateSecret(process.env)));
  const status = gateway.command("status").description("whether the gateway takes work, and who this key is");
  status.hook("preAction", async () => {
    const problem = await notReady();
    if (problem) throw new Failure(`${problem.message} ${problem.fix}`, EXIT.unavailable);
  });
  answers(
    status,
    async (api) => ({ url: gatewayUrl(), ready: true, ...(await api.system.info.query()) }),
    ({ url, ready, version, you, config }) =>
      printFields({
        url,
        ready,
        version,
        key: `${you.name} (${you.role})`,
        ...(config && { config: config.path ?? "managed, in the database" }),
        ...(config?.error && { "config error": config.error }),
      }),
  );
  return gateway;
}

/** Runs a command that works on this machine's home and not through a gateway, and prints the lines that it returns. */
export async function onHost(work: (server: Server) => string[] | Promise<string[]>): Promise<void> {
  const server = await import("@muster/gateway");
  try {
    print((await work(server)).join("\n"));
  } catch (error) {
    if (error instanceof Error && (error.name === "StartError" || "syscall" in error)) throw new Failure(error.message);
    throw error;
  }
}

/** Exits explicitly, so that nothing left open by a failed start or a cancelled run keeps the process alive. */
async function run(): Promise<never> {
  const { runGateway } = await import("@muster/gateway");
  try {
    await runGateway(process.env);
  } catch (error) {
    if (!(error instanceof Error && error.name === "StartError")) throw error;
    console.error(error.message.replaceAll(/\s*\n\s*/g, " "));
    process.exit(1);
  }
  process.exit(0);
}
