// Loaded only when a set's file is read, since YAML and the schemas would slow the start of every command.
import { basename, extname } from "node:path";
import type { WrittenCase } from "@muster/client";
import { describeIssues, keepChecksAsWritten, setFileSchema } from "@muster/protocol";
import JSON5 from "json5";
import { parseDocument, visit } from "yaml";
import { readText } from "./command.ts";
import { EXIT, Failure } from "./failure.ts";

export interface WrittenSet {
  set: string;
  agentId: string | undefined;
  cases: WrittenCase[];
}

function isPlainJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function parseYaml(text: string): unknown {
  const written = parseDocument(text, { merge: true });
  if (written.errors[0]) throw written.errors[0];
  visit(written, { Scalar: keepChecksAsWritten });
  return written.toJS({ maxAliasCount: 10_000 });
}

export function readSet(file: string, agent: string | undefined): WrittenSet {
  const text = readText(file);
  let document: unknown;
  try {
    // YAML reads plain JSON, and unlike JSON5 refuses a key that is written twice. It does not know JSON's comments.
    document = /\.json$/i.test(file) && !isPlainJson(text) ? JSON5.parse(text) : parseYaml(text);
  } catch (error) {
    throw new Failure(`${file}: ${(error as Error).message}`, EXIT.usage);
  }
  const { data, error } = setFileSchema.safeParse(document);
  if (error) throw new Failure(`${file}: ${describeIssues(error)}`, EXIT.usage);
  return { set: data.name ?? basename(file, extname(file)), agentId: agent ?? data.agent, cases: data.cases };
}
