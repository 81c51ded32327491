import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { Empty } from "../../ui/states.tsx";

export function NotAPerson(): ReactNode {
  return (
    <Empty icon={KeyRound} title="You are signed in with a key">
      This page is for a person who came in by single sign-on or an invitation. In a terminal, set MUSTER_KEY to your
      key.
    </Empty>
  );
}
