import type { Session } from "@muster/protocol";
import {
  Archive,
  Brain,
  CornerLeftUp,
  Download,
  Eraser,
  Eye,
  GitFork,
  ListChecks,
  Pencil,
  Pin,
  ScanText,
  Trash2,
} from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Menu } from "../../ui/menu.tsx";
import { hrefOf, useUrlState } from "../../ui/url-state.ts";
import { useMay } from "../gateway/api.ts";
import { ModelViewPanel } from "./model-view-panel.tsx";
import { DeleteDialog, EditDialog, ResetDialog, SpawnDialog } from "./session-dialogs.tsx";
import { usePatch } from "./use-patch.ts";
import { VisibilityDialog } from "./visibility-dialog.tsx";

const DIALOGS = {
  context: ModelViewPanel,
  delete: DeleteDialog,
  edit: EditDialog,
  reset: ResetDialog,
  spawn: SpawnDialog,
  visibility: VisibilityDialog,
};

export function SessionMenu({ session }: { session: Session }): ReactNode {
  const { sessionKey, parentSessionKey, pinned, archived, incognito } = session;
  const router = useRouter();
  const { set } = useUrlState();
  const mayOperate = useMay("operate");
  const mayChat = useMay("chat");
  const mayExport = useMay("administer") && !incognito;
  const patch = usePatch();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  return (
    <>
      <Menu
        label="Session actions"
        items={[
          mayChat && { label: "Edit details…", icon: Pencil, run: () => setOpen("edit") },
          mayChat && {
            label: pinned ? "Unpin" : "Pin",
            icon: Pin,
            run: () => patch.run({ sessionKey, pinned: !pinned }),
          },
          mayOperate && { label: "Start a sub-agent…", icon: GitFork, run: () => setOpen("spawn") },
          parentSessionKey !== null && {
            label: "Open the parent",
            icon: CornerLeftUp,
            run: () => set({ key: parentSessionKey, message: "", find: "" }),
          },
          { label: "Show its tasks", icon: ListChecks, run: () => router.push(hrefOf("/tasks", { sessionKey })) },
          mayOperate && { label: "What the model sees", icon: ScanText, run: () => setOpen("context") },
          mayOperate &&
            session.kind === "direct" &&
            !session.personName && {
              label: "Show the sender's memory",
              icon: Brain,
              run: () => router.push(hrefOf("/memory", { agentId: session.agentId, sessionKey })),
            },
          { label: "Explain visibility…", icon: Eye, run: () => setOpen("visibility") },
          mayExport && {
            label: "Export raw transcript",
            icon: Download,
            run: () => void window.open(hrefOf("/v1/sessions/export", { sessionKey })),
          },
          mayChat && {
            label: archived ? "Unarchive" : "Archive",
            icon: Archive,
            run: () => patch.run({ sessionKey, archived: !archived }),
          },
          mayChat && { label: "Reset…", icon: Eraser, run: () => setOpen("reset") },
          mayChat && { label: "Delete…", icon: Trash2, run: () => setOpen("delete") },
        ]}
      />
      {OpenDialog && <OpenDialog session={session} onClose={() => setOpen(undefined)} />}
    </>
  );
}
