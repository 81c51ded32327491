import type { Command } from "commander";
import { useProxy } from "./connect.ts";
import { EXIT, Failure } from "./failure.ts";
import { createProgram } from "./program.ts";
import { note } from "./terminal.ts";

const program = createProgram();

function exitOnMisuse(command: Command): void {
  command.exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.usage)).commands.forEach(exitOnMisuse);
}
exitOnMisuse(program);

program.hook("preAction", (_program, command) => useProxy(command));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Failure)) throw error;
  note(error.message);
  process.exitCode = error.exitCode;
}
