import { Command, Option } from "commander";
import { onHost } from "./gateway.ts";

type Options = { only?: "database" | "files" };

const onlyOption = (): Option => new Option("--only <part>", "leave the other part out").choices(["database", "files"]);

export function backupCommand(): Command {
  return new Command("backup")
    .description("save the database, keys, workspaces and config file to a new file; gateways may keep running")
    .argument("<file>")
    .addOption(onlyOption())
    .action((file: string, options: Options) => onHost(({ backUp }) => backUp(process.env, file, options)));
}

export function restoreCommand(): Command {
  return new Command("restore")
    .description("fill a new home and an empty database from a backup")
    .argument("<file>")
    .addOption(onlyOption())
    .action((file: string, options: Options) => onHost(({ restore }) => restore(process.env, file, options)));
}
