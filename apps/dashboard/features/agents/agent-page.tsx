import { type Agent, grantMay } from "@muster/protocol";
import { ArrowLeft, History, Star, Trash2 } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { useAction } from "../../ui/action.tsx";
import { buttonStyle } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { hrefOf, oneOf, useUrlState } from "../../ui/url-state.ts";
import { useMayEditConfig } from "../config/config-file.tsx";
import { useGateway, useMay, useTRPCClient } from "../gateway/api.ts";
import { AgentReach } from "../reach/agent-reach.tsx";
import { mainSessionKey, sessionHref } from "../sessions/session-link.tsx";
import { ExplainTable } from "../tools/explain-table.tsx";
import { VersionHistory } from "../versions/version-history.tsx";
import { AgentFacts } from "./agent-card.tsx";
import { RemoveAgentDialog } from "./agent-dialogs.tsx";
import { ConfigProblems } from "./config-problems.tsx";
import { SettingsForm } from "./settings-form.tsx";
import { SkillList } from "./skill-list.tsx";
import { WorkspaceFiles } from "./workspace-files.tsx";

export function AgentPage({ agent }: { agent: Agent }): ReactNode {
  const mayAdminister = useMay("administer");
  const views = {
    "": "Settings",
    ...(useMay("invoke") && { tools: "Tools" }),
    skills: "Skills",
    ...(grantMay(useGateway().you, "operate", agent.id) && { versions: "Versions" }),
    ...(mayAdminister && { files: "Prompt files", reach: "Reach" }),
  };
  const view = oneOf(Object.keys(views), useUrlState().params.view);
  return (
    <Page
      title={agent.name}
      summary={agent.isDefault ? `${agent.id}, the default agent` : agent.id}
      actions={<Actions agent={agent} />}
    >
      <ConfigProblems />
      {agent.modelProblem && <Notice tone="warn">{agent.modelProblem}</Notice>}
      <Tabs views={views} />
      {!view && (mayAdminister ? <SettingsForm agent={agent} /> : <AgentFacts agent={agent} />)}
      {view === "tools" && <ExplainTable input={{ agentId: agent.id, via: "model" }} />}
      {view === "skills" && <SkillList agent={agent} />}
      {view === "versions" && <VersionHistory agentId={agent.id} />}
      {view === "reach" && <AgentReach agent={agent} />}
      {view === "files" && <WorkspaceFiles agentId={agent.id} />}
    </Page>
  );
}

function Actions({ agent: { id, isDefault } }: { agent: Agent }): ReactNode {
  const router = useRouter();
  const mayEdit = useMayEditConfig();
  const [removing, setRemoving] = useState(false);
  const update = useAction("agent.makeDefault", useTRPCClient().agents.update.mutate);
  return (
    <>
      <Link href="/agents" className={buttonStyle("ghost")}>
        <ArrowLeft className="size-3.5" />
        All agents
      </Link>
      <Link href={sessionHref(mainSessionKey(id))} className={buttonStyle()}>
        Main session
      </Link>
      <Menu
        label="Agent actions"
        items={[
          mayEdit &&
            !isDefault && {
              label: "Make it the default",
              icon: Star,
              run: () => update.run({ id, settings: { default: true } }),
            },
          mayEdit && {
            label: "Show revisions",
            icon: History,
            run: () => router.push(hrefOf("/config", { view: "revisions" })),
          },
          mayEdit && !isDefault && { label: "Remove…", icon: Trash2, run: () => setRemoving(true) },
        ]}
      />
      {removing && <RemoveAgentDialog id={id} onClose={() => setRemoving(false)} />}
    </>
  );
}
