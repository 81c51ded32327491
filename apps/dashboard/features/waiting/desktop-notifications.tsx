import { describeRequest, type Waiting } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { BellRing } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useEffect, useRef, useSyncExternalStore } from "react";
import { Button } from "../../ui/button.tsx";
import { useTRPC } from "../gateway/api.ts";

const ASKED = "notification-permission";
/** More than these at once become one notification. */
const MOST_AT_ONCE = 3;

/** A browser gives none to a page on plain HTTP, unless it is on this machine. */
function usePermission(): NotificationPermission {
  return useSyncExternalStore(
    (changed) => {
      addEventListener(ASKED, changed);
      return () => removeEventListener(ASKED, changed);
    },
    () => (isSecureContext && "Notification" in window ? Notification.permission : "denied"),
    () => "denied",
  );
}

/** Shown until the reader has told the browser yes or no. */
export function NotifyMeButton(): ReactNode {
  if (usePermission() !== "default") return null;
  const ask = (): void => void Notification.requestPermission().then(() => dispatchEvent(new Event(ASKED)));
  return (
    <Button icon={BellRing} onClick={ask}>
      Notify me on this computer
    </Button>
  );
}

/** A lock screen can show these, so they hold no command and no question. */
function linesOf({ approvals, questions }: Waiting): Map<string, string> {
  return new Map([
    ...approvals.map(
      (each) =>
        [
          each.id,
          `${each.agentId} asks to ${describeRequest(each)}, for ${each.askerName ?? "a chat sender"}.`,
        ] as const,
    ),
    ...questions.map((each) => [each.id, `${each.agentId} has a question for you.`] as const),
  ]);
}

/** The tag makes one notification of those that several tabs show. */
function show(tag: string, body: string, onClick: () => void): Notification | null {
  try {
    const notification = new Notification("Muster waits for you", { tag, body });
    notification.addEventListener("click", onClick);
    return notification;
  } catch {
    // Android takes them only from a service worker.
    return null;
  }
}

/** Tells of what begins to wait while the page is open, and takes that back once it no longer does. */
export function DesktopNotifications(): ReactNode {
  const enabled = usePermission() === "granted";
  const { data } = useQuery(useTRPC().waiting.list.queryOptions(undefined, { enabled }));
  const router = useRouter();
  const shown = useRef<Map<string, Notification | null>>(null);
  useEffect(() => {
    if (!data || !enabled) return;
    const lines = linesOf(data);
    const known = (shown.current ??= new Map([...lines.keys()].map((id) => [id, null])));
    for (const [id, notification] of known) {
      if (lines.has(id)) continue;
      notification?.close();
      known.delete(id);
    }
    const open = (): void => {
      focus();
      router.push("/approvals");
    };
    const fresh = [...lines].filter(([id]) => !known.has(id));
    const together = fresh.length > MOST_AT_ONCE;
    if (together) show("many", `${lines.size} approvals and questions wait.`, open);
    for (const [id, line] of fresh) known.set(id, together ? null : show(id, line, open));
  }, [data, enabled, router]);
  return null;
}
