import type { Person } from "@muster/protocol";
import { Download, Link2, LogOut, MonitorSmartphone, Pencil, ScrollText, Trash2 } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Menu } from "../../ui/menu.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useGateway } from "../gateway/api.ts";
import { InviteDialog } from "./invite-dialog.tsx";
import { EraseDialog, LeaveDialog } from "./leaving-dialogs.tsx";
import { EditPersonDialog, SignInsDialog } from "./person-dialogs.tsx";
import { useErasure } from "./use-erasure.ts";

const DIALOGS = {
  edit: EditPersonDialog,
  invite: InviteDialog,
  signIns: SignInsDialog,
  leave: LeaveDialog,
  erase: EraseDialog,
};

export function PersonMenu({ person }: { person: Person }): ReactNode {
  const router = useRouter();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  const present = !person.leftAt;
  const isYou = useGateway().you.person?.id === person.id;
  const isKept = !useErasure(person);
  return (
    <>
      <Menu
        label={`Actions for ${person.name}`}
        items={[
          present && { label: "Edit…", icon: Pencil, run: () => setOpen("edit") },
          present && { label: "Make a sign-in link…", icon: Link2, run: () => setOpen("invite") },
          present && { label: "Sign-ins…", icon: MonitorSmartphone, run: () => setOpen("signIns") },
          {
            label: "What they have done",
            icon: ScrollText,
            run: () => router.push(hrefOf("/audit", { principal: `person:${person.id}` })),
          },
          isKept && {
            label: "Export their data",
            icon: Download,
            run: () => void window.open(hrefOf("/v1/people/export", { id: person.id })),
          },
          isKept &&
            !isYou && {
              label: present ? "End their access…" : "Hand over automations…",
              icon: LogOut,
              run: () => setOpen("leave"),
            },
          isKept && !present && { label: "Erase…", icon: Trash2, run: () => setOpen("erase") },
        ]}
      />
      {OpenDialog && <OpenDialog person={person} onClose={() => setOpen(undefined)} />}
    </>
  );
}
