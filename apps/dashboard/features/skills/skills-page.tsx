"use client";
import type { InstalledSkill } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { BookOpen, Plus, RefreshCw, ScrollText, Trash2 } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Menu } from "../../ui/menu.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useAgentName } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { InstallDialog } from "./install-dialog.tsx";
import { originOf } from "./review.tsx";

const DIALOGS = { update: InstallDialog, remove: RemoveDialog };

const COLUMNS: Column<InstalledSkill>[] = [
  {
    header: "Name",
    grow: true,
    cell: (skill) => (
      <>
        <p className="truncate font-medium">{skill.name}</p>
        <p className="line-clamp-2 wrap-anywhere text-muted">{skill.description}</p>
        <p className="text-xs wrap-anywhere text-muted">{originOf(skill)}</p>
      </>
    ),
  },
  { header: "Agents", cell: (skill) => <Agents skill={skill} /> },
  { header: "Installed", from: "md", cell: (skill) => <RelativeTime at={skill.installedAt} /> },
  { header: "Actions", end: true, cell: (skill) => <SkillMenu skill={skill} /> },
];

export function SkillsPage(): ReactNode {
  const skills = useInfiniteQuery(useTRPC().skills.installed.infiniteQueryOptions({}, BY_CURSOR));
  const [installing, setInstalling] = useState(false);
  return (
    <Page
      title="Skills"
      summary="Each stays as it was installed until you update it. An agent's page shows all that it has."
      actions={
        <Button variant="primary" icon={Plus} onClick={() => setInstalling(true)}>
          Install a skill
        </Button>
      }
    >
      <Paged
        query={skills}
        empty={
          <Empty icon={BookOpen} title="No skill is installed">
            Take one from a git repository or a folder. You read its files first.
          </Empty>
        }
      >
        {(items) => <Table label="Installed skills" columns={COLUMNS} rows={items} rowKey={({ name }) => name} />}
      </Paged>
      {installing && <InstallDialog onClose={() => setInstalling(false)} />}
    </Page>
  );
}

function Agents({ skill: { agents } }: { skill: InstalledSkill }): ReactNode {
  const nameOf = useAgentName();
  return <p className="max-w-40 truncate">{agents.includes("*") ? "All" : agents.map(nameOf).join(", ") || "None"}</p>;
}

function SkillMenu({ skill }: { skill: InstalledSkill }): ReactNode {
  const router = useRouter();
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const OpenDialog = open && DIALOGS[open];
  const history = hrefOf("/audit", { target: skill.name });
  return (
    <>
      <Menu
        label={`Actions for ${skill.name}`}
        items={[
          { label: "Update, or change its agents…", icon: RefreshCw, run: () => setOpen("update") },
          { label: "Show its history", icon: ScrollText, run: () => router.push(history) },
          { label: "Remove…", icon: Trash2, run: () => setOpen("remove") },
        ]}
      />
      {OpenDialog && <OpenDialog skill={skill} onClose={() => setOpen(undefined)} />}
    </>
  );
}

function RemoveDialog({ skill: { name }, onClose }: { skill: InstalledSkill; onClose: () => void }): ReactNode {
  const form = useForm("skill.remove", {
    subject: name,
    input: () => ({ name }),
    call: useTRPCClient().skills.remove.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Remove ${name}?`} submit="Remove" danger onClose={onClose}>
      <p className="text-muted">Every agent loses it at once.</p>
    </FormDialog>
  );
}
