import type { Person } from "@muster/protocol";
import { Link2, MonitorSmartphone, Pencil, ScrollText } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Menu } from "../../ui/menu.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { InviteDialog } from "./invite-dialog.tsx";
import { EditPersonDialog, SignInsDialog } from "./person-dialogs.tsx";

const DIALOGS = { edit: EditPersonDialog, invite: InviteDialog, signIns: SignInsDialog };

export function PersonMenu({ person }: { person: Person }): ReactNode {
  const router = useRouter();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  const present = !person.leftAt;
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
        ]}
      />
      {OpenDialog && <OpenDialog person={person} onClose={() => setOpen(undefined)} />}
    </>
  );
}
