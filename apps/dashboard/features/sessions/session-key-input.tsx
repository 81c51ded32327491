import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ComponentProps, type ReactNode, useId, useState } from "react";
import { Input } from "../../ui/field.tsx";
import { useTRPC } from "../gateway/api.ts";

/** Takes any key, and suggests those that match what has been typed. */
export function SessionKeyInput(props: ComponentProps<"input">): ReactNode {
  const id = useId();
  const [search, setSearch] = useState("");
  const { data } = useQuery(
    useTRPC().sessions.list.queryOptions({ search, limit: 10 }, { placeholderData: keepPreviousData }),
  );
  return (
    <>
      <Input
        list={id}
        className="font-mono text-xs"
        onInput={(event) => setSearch(event.currentTarget.value.slice(0, 200))}
        {...props}
      />
      <datalist id={id}>
        {data?.items.map(({ sessionKey, title }) => (
          <option key={sessionKey} value={sessionKey}>
            {title}
          </option>
        ))}
      </datalist>
    </>
  );
}
