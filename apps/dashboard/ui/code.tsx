import { Copy } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { IconButton } from "./button.tsx";
import { toast } from "./toast.tsx";

export function Code({ children }: { children: ReactNode }): ReactNode {
  return <code className="text-xs wrap-anywhere">{children}</code>;
}

/** An id that a script or the CLI needs, kept out of the way of those who only read. */
export function FoldedId({ id }: { id: string }): ReactNode {
  return (
    <details>
      <summary className="w-fit cursor-pointer text-muted">Show</summary>
      <code className="text-xs wrap-anywhere select-all">{id}</code>
    </details>
  );
}

export function CodeBlock({ label, text }: { label: string; text: string }): ReactNode {
  const block = useRef<HTMLPreElement>(null);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied");
    } catch {
      // Browsers keep the clipboard from pages that are served over plain HTTP.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      toast("The browser refused the clipboard. The text is selected: copy it with the keyboard.", "bad");
    }
  }

  return (
    <div className="relative min-w-0 rounded-lg border bg-sunken">
      <pre
        ref={block}
        role="group"
        aria-label={label}
        tabIndex={0}
        className="max-h-96 overflow-auto py-2.5 pr-11 pl-3 text-xs leading-5 wrap-anywhere whitespace-pre-wrap"
      >
        {text}
      </pre>
      <IconButton label={`Copy ${label}`} icon={Copy} className="absolute top-1 right-1" onClick={() => void copy()} />
    </div>
  );
}

export function JsonBlock({ label, value }: { label: string; value: unknown }): ReactNode {
  return <CodeBlock label={label} text={JSON.stringify(value, null, 2)} />;
}
