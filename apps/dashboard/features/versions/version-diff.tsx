import { type Version, VERSION_FILES } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { createPatch } from "diff";
import { type ReactNode, useMemo } from "react";
import { Diff } from "../../ui/diff.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useTRPC } from "../gateway/api.ts";

const DIFF_MS = 500;

function partsOf(version: Version | null): Record<string, string> {
  const { files = [], skills = [], tools = [] } = version ?? {};
  return {
    ...Object.fromEntries(VERSION_FILES.map((name) => [name, files.find((file) => file.name === name)?.text ?? ""])),
    Settings: version ? `model: ${version.model ?? "none"}\nthinking: ${version.thinking}` : "",
    Skills: skills
      .map(({ name, description, revision }) => `${name} ${revision.slice(0, 7)}: ${description}`)
      .join("\n"),
    Tools: tools
      .map(({ name, description, parameters }) => `${name}: ${description} ${JSON.stringify(parameters)}`)
      .join("\n"),
  };
}

/** With no `from`, all of the version is new. */
export default function VersionDiff({ from, to }: { from: string | null; to: string }): ReactNode {
  const { get } = useTRPC().versions;
  const before = useQuery(get.queryOptions({ id: from ?? to }));
  const after = useQuery(get.queryOptions({ id: to }));
  return (
    <Loaded query={before}>
      {(old) => <Loaded query={after}>{(version) => <Parts from={from ? old : null} to={version} />}</Loaded>}
    </Loaded>
  );
}

function Parts({ from, to }: { from: Version | null; to: Version }): ReactNode {
  const changes = useMemo(() => {
    const before = partsOf(from);
    const ended = (text = ""): string => text.replace(/(?<=[^\n])$/, "\n");
    return Object.entries(partsOf(to))
      .filter(([name, text]) => text !== before[name] && (from || name !== "Tools"))
      .map(([name, text]) => ({
        name,
        diff: createPatch(name, ended(before[name]), ended(text), "", "", { timeout: DIFF_MS }),
      }));
  }, [from, to]);
  if (changes.length === 0) return <p className="text-muted">Nothing differs.</p>;
  return changes.map(({ name, diff }) => (
    <div key={name} className="space-y-1.5">
      <h3 className="font-medium">{name}</h3>
      {diff?.includes("\n@@") ? (
        <Diff diff={diff} />
      ) : (
        <p className="text-muted">{diff ? "Only its last line break differs." : "Too much differs to show."}</p>
      )}
    </div>
  ));
}
