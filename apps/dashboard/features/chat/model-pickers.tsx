import { type SessionStatus, THINKING_LEVELS } from "@muster/protocol";
import { Brain, Cpu } from "lucide-react";
import { type ReactNode, useState } from "react";
import { QuietSelect } from "../../ui/quiet-select.tsx";
import { oneOf } from "../../ui/url-state.ts";
import { useAgents } from "../agents/use-agents.ts";
import { useKnownModels } from "../providers/use-known-models.ts";
import { usePatch } from "../sessions/use-patch.ts";

/** No reference or alias is a lone slash. */
const ANOTHER = "/";

/** Says when a choice will apply, if the run that is executing keeps another. Give it that run's id as its `key`. */
export function NextRunNote({ status: { session, model, runningModel } }: { status: SessionStatus }): ReactNode {
  const [levelAtStart] = useState(session.thinking);
  if (!runningModel) return null;
  const kept = [runningModel !== model && runningModel, levelAtStart !== session.thinking && "its thinking level"];
  if (!kept.some(Boolean)) return null;
  return (
    <p role="note" className="px-2 text-xs wrap-anywhere text-muted">
      This run keeps {kept.filter(Boolean).join(" and ")}. What is picked here applies from the next.
    </p>
  );
}

/** The session's own choices, which hold from its next run. */
export function ModelPickers({
  status: { session, model },
  onAnother,
}: {
  status: SessionStatus;
  onAnother: () => void;
}): ReactNode {
  const { sessionKey } = session;
  const agent = useAgents().find((each) => each.id === session.agentId);
  const models = new Set([...useKnownModels(), ...(session.model ? [session.model] : [])]);
  const patch = usePatch();
  if (!agent) return null;
  return (
    <>
      <QuietSelect
        label="Session model"
        icon={Cpu}
        shown={model ?? "No model"}
        value={session.model ?? ""}
        options={[
          { value: "", label: `The agent's: ${agent.model ?? "none"}` },
          ...Array.from(models, (value) => ({ value, label: value })),
          { value: ANOTHER, label: "Another model…" },
        ]}
        onChange={(value) => (value === ANOTHER ? onAnother() : patch.run({ sessionKey, model: value || null }))}
      />
      <QuietSelect
        label="Thinking level"
        icon={Brain}
        shown={session.thinking ?? agent.thinking}
        value={session.thinking ?? ""}
        options={[
          { value: "", label: `The agent's: ${agent.thinking}` },
          ...THINKING_LEVELS.map((value) => ({ value, label: value })),
        ]}
        onChange={(value) => patch.run({ sessionKey, thinking: oneOf(THINKING_LEVELS, value) ?? null })}
      />
    </>
  );
}
