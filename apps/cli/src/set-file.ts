// Loaded only when a set's file is read, since YAML and the schemas would slow the start of every command.
import { basename, extname } from "node:path";
import type { WrittenCase } from "@muster/client";
import { describeIssues, keepChecksAsWritten, setFileSchema } from "@muster/protocol";
import { parseDocument, visit } from "yaml";
import { readText } from "./command.ts";
import { EXIT, Failure } from "./failure.ts";

export interface WrittenSet {
  set: string;
  agentId: string | undefined;
  cases: WrittenCase[];
}

export function readSet(file: string, agent: string | undefined): WrittenSet {
  const text = readText(file);
  let document: unknown;
  try {
    const written = parseDocument(text, { merge: true });
    if (written.errors[0]) throw written.errors[0];
    visit(written, { Scalar: keepChecksAsWritten });
    document = written.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw new Failure(`${file}: ${(error as Error).message}`, EXIT.usage);
  }
  const { data, error } = setFileSchema.safeParse(document);
  if (error) throw new Failure(`${file}: ${describeIssues(error)}`, EXIT.usage);
  return { set: data.name ?? basename(file, extname(file)), agentId: agent ?? data.agent, cases: data.cases };
}
