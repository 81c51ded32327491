import type { IssuedKey } from "@muster/protocol";
import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { CodeBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Link } from "../../ui/link.tsx";
import { hrefOf } from "../../ui/url-state.ts";
import { useMay } from "../gateway/api.ts";

interface Props {
  issued: IssuedKey;
  /** The agents that the key is limited to. On any other, it may call nothing. */
  agents: string[] | null | undefined;
  onClose: () => void;
}

export function IssuedKeyDialog({ issued, agents, onClose }: Props): ReactNode {
  const isAdmin = useMay("administer");
  return (
    <Dialog title="Copy the key now" once onClose={onClose}>
      <p>The gateway keeps only a hash of it, so it cannot be shown again.</p>
      <CodeBlock label="new key" text={issued.key} />
      <div className="flex items-center justify-between">
        {isAdmin && (
          <Link href={hrefOf("/tools", { view: "explain", keyId: issued.id, agentId: agents?.[0] })} target="_blank">
            Check what it may call
          </Link>
        )}
        <Button variant="primary" className="ml-auto" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
