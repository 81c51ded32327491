import { type ComponentProps, type ReactNode, useRef } from "react";
import { Button } from "./button.tsx";

type FileButtonProps = ComponentProps<typeof Button> & {
  multiple?: boolean;
  folder?: boolean;
  onFiles: (files: File[]) => void;
};

export function FileButton({ multiple, folder, onFiles, ...props }: FileButtonProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button {...props} onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        hidden
        multiple={multiple}
        {...(folder && { webkitdirectory: "" })}
        onChange={({ target }) => {
          onFiles([...(target.files ?? [])]);
          // Otherwise choosing the same file again is no change.
          target.value = "";
        }}
      />
    </>
  );
}
