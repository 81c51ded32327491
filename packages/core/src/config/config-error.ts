import { MusterError } from "@muster/protocol";
import { z } from "zod";

export type Path = PropertyKey[];

/** Records something in the config that has no effect, or not the effect that its author may expect. */
export type Warn = (path: Path, message: string) => void;

export function describeAt(path: Path, message: string): string {
  return path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message;
}

/** What is wrong at one place in the config. */
export class ConfigError extends MusterError {
  readonly path: Path;
  readonly reason: string;

  constructor(path: Path, reason: string) {
    super("invalid_request", describeAt(path, reason).replace(/[\r\n]+/g, " "));
    this.path = path;
    this.reason = reason;
  }
}

export function configError(path: Path, message: string): ConfigError {
  return new ConfigError(path, message);
}
