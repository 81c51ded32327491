import clsx from "clsx";
import { X } from "lucide-react";
import { Dialog as Primitive } from "radix-ui";
import { type ReactNode, useLayoutEffect, useState } from "react";
import { IconButton } from "./button.tsx";
import { shieldClick } from "./steady.ts";

const PLACES = {
  centre: "inset-x-3 top-[8dvh] mx-auto max-h-[84dvh] max-w-lg rounded-xl border starting:scale-98",
  wide: "inset-x-3 top-[8dvh] mx-auto max-h-[84dvh] max-w-3xl rounded-xl border starting:scale-98",
  right: "inset-y-0 right-0 w-full max-w-3xl border-l starting:translate-x-6",
  left: "inset-y-0 left-0 w-72 border-r starting:-translate-x-6",
};

interface DialogProps {
  title: string;
  place?: keyof typeof PLACES;
  /** It shows something that cannot be shown again, so neither Escape nor a click outside closes it. */
  once?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** Open for as long as it is rendered. Focus then returns to where it was. */
export function Dialog({ title, place = "centre", once, onClose, children }: DialogProps): ReactNode {
  // The second half of a double click would land on the dialog, or close it.
  useLayoutEffect(() => void shieldClick(), []);
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  return (
    <Primitive.Root open onOpenChange={() => once || onClose()}>
      <Primitive.Portal>
        <Primitive.Overlay className="fixed inset-0 z-30 bg-scrim transition-opacity starting:opacity-0" />
        <Primitive.Content
          aria-describedby={undefined}
          onOpenAutoFocus={(event) => {
            // A panel is for reading: its first control may be one that cancels a task.
            if (place === "centre" || place === "wide") return;
            event.preventDefault();
            (event.target as HTMLElement).focus();
          }}
          onCloseAutoFocus={() => opener?.focus()}
          className={clsx(
            "fixed z-30 flex flex-col bg-surface shadow-2xl outline-none motion-safe:transition starting:opacity-0",
            PLACES[place],
          )}
        >
          <Primitive.Title className="shrink-0 truncate border-b py-3.5 pr-14 pl-5 text-base font-semibold">
            {title}
          </Primitive.Title>
          <div className="flex flex-1 scroll-pb-20 flex-col gap-5 overflow-y-auto p-5 *:shrink-0">{children}</div>
          <IconButton label="Close" icon={X} className="absolute top-2.5 right-3" onClick={onClose} />
        </Primitive.Content>
      </Primitive.Portal>
    </Primitive.Root>
  );
}
