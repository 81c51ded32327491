// oxlint-disable-next-line no-restricted-imports -- the one place
import { useMutation } from "@tanstack/react-query";
import clsx from "clsx";
import { type ComponentProps, type ReactNode, useRef } from "react";
import { Button, IconButton } from "./button.tsx";
import { armWhenSteady, SETTLE_MS, shieldClick } from "./steady.ts";

export interface ActionOptions<Input, Output> {
  /** The action is busy until what this returns has settled. */
  onDone?: (output: Output, input: Input) => unknown;
  onFailed?: (error: unknown, input: Input) => unknown;
  /** The caller shows `error` itself. Otherwise a failure becomes a toast. */
  inline?: boolean;
  /** Adds an `idempotencyKey` to the input. It stays the same when a call that failed is made again unchanged. */
  idempotent?: boolean;
}

export interface Action<Input, Output = unknown> {
  name: string;
  /** Does nothing, and returns false, if the same input is in flight or succeeded a moment ago. */
  run: (input: Input) => boolean;
  busy: boolean;
  error: unknown;
  /** The latest call, if it succeeded. */
  done: { input: Input; output: Output } | undefined;
  reset: () => void;
}

/** `crypto.randomUUID` is missing on plain HTTP, which is how a gateway on a private network is often reached. */
export function newIdempotencyKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** The one way to change something. `name` is a literal, and has a row in `e2e/browser/every/rows/`. */
export function useAction<Input, Output>(
  name: string,
  call: (input: Input) => Promise<Output>,
  { onDone, onFailed, inline, idempotent }: ActionOptions<NoInfer<Input>, NoInfer<Output>> = {},
): Action<Input, Output> {
  // Calls are told apart by their input's JSON. In a ref, because a second click can come before the next render.
  const calls = useRef({ inFlight: new Set<string>(), justDone: new Set<string>(), failed: new Map<string, string>() });
  const mutation = useMutation({
    mutationKey: [name],
    mutationFn: ({ input, key }: { input: Input; key: string }) =>
      call(idempotent ? { ...input, idempotencyKey: key } : input),
    onSuccess: (output, { input }) => onDone?.(output, input),
    onError: (error, { input }) => onFailed?.(error, input),
    meta: { inline },
    // An input or an output may hold a secret.
    gcTime: 0,
  });

  function run(input: Input): boolean {
    const { inFlight, justDone, failed } = calls.current;
    const id = JSON.stringify([input]);
    if (inFlight.has(id) || justDone.has(id)) return false;
    // On, off and on again are three calls.
    justDone.clear();
    inFlight.add(id);
    const key = failed.get(id) ?? newIdempotencyKey();
    const shieldAgain = shieldClick();
    void mutation
      .mutateAsync({ input, key })
      .then(() => {
        failed.delete(id);
        justDone.add(id);
        setTimeout(() => justDone.delete(id), SETTLE_MS);
      })
      .catch(() => failed.set(id, key))
      .finally(() => {
        inFlight.delete(id);
        shieldAgain();
      });
    return true;
  }

  return {
    name,
    run,
    busy: mutation.isPending,
    error: mutation.error,
    done: mutation.isSuccess ? { input: mutation.variables.input, output: mutation.data } : undefined,
    reset: mutation.reset,
  };
}

type ActionButtonProps<Input> = Omit<ComponentProps<typeof Button>, "onClick" | "ref"> & {
  action: Pick<Action<Input>, "name" | "run" | "busy">;
  input: NoInfer<Input>;
  /** With an icon, makes it a button that shows only the icon. */
  label?: string;
};

/** Takes no click until it has been in its place for a moment, so that a list cannot move it under the pointer armed. */
export function ActionButton<Input>({
  action,
  input,
  label,
  icon,
  disabled,
  className,
  ...props
}: ActionButtonProps<Input>): ReactNode {
  const shared = {
    ...props,
    ref: armWhenSteady,
    "data-action": action.name,
    className: clsx("data-settling:pointer-events-none data-settling:grayscale", className),
    disabled: disabled || action.busy,
    onClick: () => action.run(input),
  };
  return label && icon ? <IconButton label={label} icon={icon} {...shared} /> : <Button icon={icon} {...shared} />;
}
