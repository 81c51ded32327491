import { MusterError } from "@muster/protocol";
import { z } from "zod";

export type Path = PropertyKey[];

/** Records something in the config that has no effect, or not the effect that its author may expect. */
export type Warn = (path: Path, message: string) => void;

export function describeAt(path: Path, message: string): string {
  return path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message;
}

export function configError(path: Path, message: string): MusterError {
  return new MusterError("invalid_request", describeAt(path, message).replace(/[\r\n]+/g, " "));
}
