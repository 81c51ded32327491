import { TEAM_ROLES, type TeamRole } from "@muster/protocol";
import type { ReactNode } from "react";
import { Field, Select } from "../../ui/field.tsx";

export const TEAM_ROLE_HINTS: Record<TeamRole, string> = {
  operator: "Uses the team's agents, and sees and manages their work.",
  member: "Uses the team's agents, and sees only their own work and what is shared.",
  viewer: "Reads the work of the team's agents, and changes nothing.",
};

export function RoleField({ role }: { role: TeamRole }): ReactNode {
  return (
    <Field label="Role" hint={TEAM_ROLE_HINTS[role]}>
      <Select name="role" options={TEAM_ROLES} />
    </Field>
  );
}
