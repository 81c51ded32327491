import { type Logger, pino } from "pino";

/** Lines for a person at a terminal, and JSON for anything else. */
export function createLog(): Logger {
  // A log on a full disk must not end the process.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const options = {
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level: string): object => ({ level }) },
  };
  if (!process.stderr.isTTY) return pino(options, process.stderr);
  return pino(options, {
    write(line: string): void {
      const { level, msg, detail } = JSON.parse(line) as { level: string; msg: string; detail?: string };
      process.stderr.write(`${level}: ${msg}${detail ? `: ${detail}` : ""}\n`);
    },
  });
}
