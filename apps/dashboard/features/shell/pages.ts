import { type Grant, grantMay, type Permission } from "@muster/protocol";
import {
  Bell,
  BookOpen,
  Bot,
  Brain,
  CalendarClock,
  ChartColumn,
  FlaskConical,
  House,
  Inbox,
  KeyRound,
  ListChecks,
  LockKeyhole,
  type LucideIcon,
  MessagesSquare,
  MonitorSmartphone,
  Plug,
  ScrollText,
  Server,
  Settings,
  ShieldCheck,
  SquareTerminal,
  UserRound,
  UsersRound,
} from "lucide-react";

interface PageEntry {
  path: string;
  label: string;
  icon: LucideIcon;
  needs: Permission;
  section: "Work" | "Agents" | "Access" | "Gateway";
}

export const PAGES: PageEntry[] = [
  { path: "/", label: "Overview", icon: House, needs: "read", section: "Work" },
  { path: "/sessions", label: "Sessions", icon: MessagesSquare, needs: "read", section: "Work" },
  { path: "/tasks", label: "Tasks", icon: ListChecks, needs: "read", section: "Work" },
  { path: "/approvals", label: "Approvals", icon: ShieldCheck, needs: "read", section: "Work" },
  { path: "/conversations", label: "Conversations", icon: Inbox, needs: "oversee", section: "Work" },
  { path: "/usage", label: "Usage", icon: ChartColumn, needs: "oversee", section: "Work" },
  { path: "/agents", label: "Agents", icon: Bot, needs: "oversee", section: "Agents" },
  { path: "/evals", label: "Evaluations", icon: FlaskConical, needs: "operate", section: "Agents" },
  { path: "/skills", label: "Skills", icon: BookOpen, needs: "administer", section: "Agents" },
  { path: "/memory", label: "Memory", icon: Brain, needs: "chat", section: "Agents" },
  { path: "/automations", label: "Automations", icon: CalendarClock, needs: "oversee", section: "Agents" },
  { path: "/tools", label: "Tools", icon: SquareTerminal, needs: "invoke", section: "Agents" },
  { path: "/mcp-servers", label: "MCP servers", icon: Plug, needs: "administer", section: "Agents" },
  { path: "/devices", label: "Devices", icon: MonitorSmartphone, needs: "administer", section: "Agents" },
  { path: "/people", label: "People", icon: UserRound, needs: "administer", section: "Access" },
  { path: "/teams", label: "Teams", icon: UsersRound, needs: "administer", section: "Access" },
  { path: "/keys", label: "Keys", icon: KeyRound, needs: "administer", section: "Access" },
  { path: "/secrets", label: "Secrets", icon: LockKeyhole, needs: "administer", section: "Access" },
  { path: "/audit", label: "Audit", icon: ScrollText, needs: "administer", section: "Access" },
  { path: "/fleet", label: "Fleet", icon: Server, needs: "oversee", section: "Gateway" },
  { path: "/notifications", label: "Notifications", icon: Bell, needs: "administer", section: "Gateway" },
  { path: "/config", label: "Config", icon: Settings, needs: "administer", section: "Gateway" },
];

/** Someone who oversees nothing has a home in the overview's place. */
export function pagesFor(you: Grant): PageEntry[] {
  // The fleet's load counts every agent's work, and a team has only some.
  const inTeamsOnly = you.person?.admin === false;
  const usable = PAGES.filter(({ path, needs }) => grantMay(you, needs) && !(inTeamsOnly && path === "/fleet"));
  return grantMay(you, "oversee")
    ? usable
    : usable.map((page) => (page.path === "/" ? { ...page, label: "Home" } : page));
}

/** These get no sign-in, no shell and no client of the gateway. */
export const OPEN_PATHS = ["/device", "/join"];
