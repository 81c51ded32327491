import type { Automation } from "@muster/protocol";
import { Pause, Pencil, Play, Trash2, Zap } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction } from "../../ui/action.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Menu } from "../../ui/menu.tsx";
import { toast } from "../../ui/toast.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useMay, useTRPCClient } from "../gateway/api.ts";
import { AutomationEditor } from "./automation-editor.tsx";

const DIALOGS = { edit: AutomationEditor, remove: RemoveDialog };

export function AutomationMenu({ automation }: { automation: Automation }): ReactNode {
  const { id, name, state, origin } = automation;
  const { automations } = useTRPCClient();
  const mayOperate = useMay("operate");
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const run = useAction("automation.run", automations.run.mutate, { onDone: () => toast(`Started ${name}`) });
  const pause = useAction("automation.pause", automations.pause.mutate);
  const resume = useAction("automation.resume", automations.resume.mutate);
  if (!mayOperate) return null;
  const OpenDialog = open && DIALOGS[open];
  return (
    <div className="relative">
      <Menu
        label={`Actions for ${name}`}
        items={[
          state !== "stopped" && { label: "Run now", icon: Zap, run: () => run.run({ id }) },
          state === "active" && { label: "Pause", icon: Pause, run: () => pause.run({ id }) },
          (state === "paused" || state === "stopped") && {
            label: "Resume",
            icon: Play,
            run: () => resume.run({ id }),
          },
          origin !== "heartbeat" && { label: "Edit…", icon: Pencil, run: () => setOpen("edit") },
          origin !== "heartbeat" && { label: "Delete…", icon: Trash2, run: () => setOpen("remove") },
        ]}
      />
      {OpenDialog && <OpenDialog automation={automation} onClose={() => setOpen(undefined)} />}
    </div>
  );
}

function RemoveDialog({
  automation: { id, name },
  onClose,
}: {
  automation: Automation;
  onClose: () => void;
}): ReactNode {
  const { set } = useUrlState();
  const form = useForm("automation.remove", {
    input: () => ({ id }),
    call: useTRPCClient().automations.remove.mutate,
    onDone: () => set({ automation: "" }, "replace"),
  });
  return (
    <FormDialog form={form} title={`Delete ${name}?`} submit="Delete" danger onClose={onClose}>
      <p>Its schedule and its history go. Its tasks stay in the ledger, and one that is running goes on.</p>
    </FormDialog>
  );
}
