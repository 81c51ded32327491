import { type Agent, SKILL_PATH, type SkillInfo } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { BookOpen, Pencil, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Badge } from "../../ui/badge.tsx";
import { Button, IconButton } from "../../ui/button.tsx";
import { Code } from "../../ui/code.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { useMay, useTRPC } from "../gateway/api.ts";
import { EditSkillDialog, NewSkillDialog } from "./skill-dialogs.tsx";

export function SkillList({ agent }: { agent: Agent }): ReactNode {
  // Files change with no word from the gateway, so each visit reads them again.
  const query = useQuery(useTRPC().skills.list.queryOptions({ agentId: agent.id }, { staleTime: 0 }));
  const mayEdit = useMay("administer");
  const [adding, setAdding] = useState(false);
  return (
    <Loaded query={query}>
      {({ items }) => (
        <>
          {items.length === 0 ? (
            <Empty icon={BookOpen} title="No skills">
              Each is a file, <Code>{`${agent.workspace}/skills/<name>/SKILL.md`}</Code>.
            </Empty>
          ) : (
            <ul aria-label="Skills" className="divide-y rounded-lg border">
              {items.map((skill) => (
                <Skill key={skill.name + skill.path} agentId={agent.id} mayEdit={mayEdit} skill={skill} />
              ))}
            </ul>
          )}
          {mayEdit && (
            <Button icon={Plus} className="self-start" onClick={() => setAdding(true)}>
              Add a skill
            </Button>
          )}
          {adding && <NewSkillDialog agentId={agent.id} skills={items} onClose={() => setAdding(false)} />}
        </>
      )}
    </Loaded>
  );
}

function Skill({ agentId, mayEdit, skill }: { agentId: string; mayEdit: boolean; skill: SkillInfo }): ReactNode {
  const { name, description, path, error, unmet = [], notes = [], from } = skill;
  const [editing, setEditing] = useState(false);
  return (
    <li className="space-y-0.5 p-3 wrap-anywhere">
      <p className="flex flex-wrap items-center gap-x-2">
        <span className="font-medium">{name}</span>
        {error ? (
          <Badge tone="bad">unreadable</Badge>
        ) : unmet.length > 0 ? (
          <Badge tone="warn">unavailable</Badge>
        ) : (
          <Badge tone="good">ready</Badge>
        )}
        {from && <Badge>{from}</Badge>}
        <span className="ml-auto text-muted">
          <Code>{path}</Code>
        </span>
        {mayEdit && SKILL_PATH.test(path) && (
          <IconButton label={`Edit ${name}`} icon={Pencil} onClick={() => setEditing(true)} />
        )}
      </p>
      {editing && <EditSkillDialog agentId={agentId} skill={skill} onClose={() => setEditing(false)} />}
      <p className="text-muted">{description}</p>
      {error && <p className="text-bad">{error}</p>}
      {unmet.map((reason) => (
        <p key={reason} className="text-warn">
          {reason}
        </p>
      ))}
      {notes.map((note) => (
        <p key={note} className="text-xs text-muted">
          {note}
        </p>
      ))}
    </li>
  );
}
