import { errorOf } from "@muster/client";
import { STALE_RULE } from "@muster/protocol";
import { type QueryFilters, useQueryClient } from "@tanstack/react-query";
import { type FormEvent, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { type Control, useForm as useHookForm, useWatch } from "react-hook-form";
import type { ZodType } from "zod";
import { type Action, type ActionOptions, useAction } from "../action.tsx";
import { type DraftPlace, useKeptDraft } from "../drafts.ts";
import { shieldClick } from "../steady.ts";
import { type Controls, faultsIn, faultsOfRefusal, WHOLE_FORM } from "./faults.ts";

/** What the controls hold, by their names, which have no dots. */
export type Values = Record<string, string | boolean>;
type Widened<V> = { [Name in keyof V]: V[Name] extends boolean ? boolean : V[Name] };

interface FormOptions<V, Input, Output, Revision> extends Pick<ActionOptions<Input, Output>, "idempotent"> {
  /** Which one of its kind the form is about. Each has its own draft; give the component the same as its `key`. */
  subject?: string;
  /** What is stored, or what a new one starts from. The form follows it until someone types. */
  values?: V;
  /** For a form that edits something: the revision that `values` were read at, and the queries that read them. */
  stored?: { revision: Revision; queries: QueryFilters };
  /** The protocol's schema for the call. A fault is shown at the control that is named as the faulty key is. */
  schema?: ZodType;
  /** `baseRevision` is for the call to name, so that the gateway refuses it if it is stale. */
  input: (values: Widened<V>, baseRevision: Revision) => NoInfer<Input>;
  call: (input: Input) => Promise<Output>;
  onDone?: (output: NoInfer<Output>, input: NoInfer<Input>) => unknown;
  /** A password control is never part of a draft, wherever that is kept. */
  draft?: DraftPlace;
  /** The call only previews, so the draft stays after it. */
  preview?: boolean;
}

interface Draft<Revision> {
  values: Values;
  /** What was stored when the typing began. */
  base: Values;
  revision: Revision;
}

/** A field that someone else has changed since the draft began. */
export interface Clash {
  name: string;
  theirs: Values[string];
  /** Undefined if the draft leaves it alone. */
  mine: Values[string] | undefined;
}

export interface FormState<V = Values, Input = unknown, Output = unknown> extends Pick<
  Action<Input, Output>,
  "name" | "busy" | "error" | "done"
> {
  values: V;
  dirty: boolean;
  /** The draft was typed on an earlier visit. */
  restored: boolean;
  set: (changes: Partial<V>) => void;
  discard: () => void;
  clashes: Clash[];
  /** Settles the clashes: what was typed goes on top of what is stored now. */
  keepMine: () => void;
  submit: (event: FormEvent) => void;
  /** What is wrong and belongs to no control. */
  fault: string | undefined;
  control: Control<Values>;
  controls: Controls;
}

const MOVED_ON = "Nothing was saved, because another change came first. It does not clash with yours, so save again.";

function changedIn(values: Values, base: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== base[name]));
}

/** The one way to make a form. `name` is a literal, and has a row in `e2e/browser/every/rows/`. */
export function useForm<Input, Output, V extends Values = Record<never, never>, Revision = undefined>(
  name: string,
  options: FormOptions<V, Input, Output, Revision>,
): FormState<Widened<V>, Input, Output> {
  const { subject = "", values: saved = {} as Values, stored, schema, call, idempotent } = options;
  const queries = useQueryClient();
  const [draft, setDraft] = useKeptDraft<Draft<Revision>>(`${name}:${subject}`, options.draft);
  const [restored, setRestored] = useState(!!draft && Object.keys(changedIn(draft.values, draft.base)).length > 0);
  const [controls] = useState<Controls>(() => new Map());
  const submitting = useRef(false);

  const theirs = stored && draft ? changedIn(saved, { ...saved, ...draft.base }) : {};
  const mine = draft ? changedIn(draft.values, draft.base) : {};
  const clashes = Object.entries(theirs)
    .map(([field, value]) => ({ name: field, theirs: value, mine: mine[field] }))
    .filter((clash) => clash.theirs !== clash.mine);
  if (stored && draft && JSON.stringify(stored.revision) !== JSON.stringify(draft.revision)) {
    // A stored secret is never shown, so any change may have replaced it.
    for (const [field, { secret, element }] of controls) {
      if (secret && element.value)
        clashes.push({ name: field, theirs: "Hidden, and perhaps new", mine: "The one that you typed" });
    }
  }
  // A revision can cover more than this form shows. A change to the rest of it is no conflict.
  const revision = (draft && clashes.length > 0 ? draft.revision : stored?.revision) as Revision;
  const inputOf = (values: Values): Input => options.input(values as Widened<V>, revision);

  const form = useHookForm<Values>({
    defaultValues: { ...saved, ...mine },
    resolver: (values) => {
      const errors = faultsIn(controls, () => schema?.safeParse(inputOf(values)).error?.issues ?? []);
      return Object.keys(errors).length > 0 ? { values: {}, errors } : { values, errors: {} };
    },
  });
  const values = { ...saved, ...(useWatch({ control: form.control }) as Values) };

  // A control that has not been typed in shows what is stored.
  const follow = useEffectEvent(() => {
    if (!draft) return form.reset(saved);
    for (const [field, value] of Object.entries(saved)) {
      if (!(field in mine) && !controls.get(field)?.secret) form.setValue(field, value);
    }
  });
  const savedJson = JSON.stringify(saved);
  const dirty = draft !== undefined;
  useLayoutEffect(() => follow(), [savedJson, dirty]);

  function forget(): void {
    setDraft(undefined);
    setRestored(false);
  }

  const reload = async (): Promise<void> => stored && queries.invalidateQueries(stored.queries);
  const action = useAction(name, call, {
    inline: true,
    idempotent,
    async onDone(output, input) {
      await reload();
      if (!options.preview) forget();
      submitting.current = false;
      await options.onDone?.(output, input);
    },
    async onFailed(error) {
      if (errorOf(error).type === "conflict") await reload();
      submitting.current = false;
      for (const [field, fault] of faultsOfRefusal(controls, error)) form.setError(field, fault, { shouldFocus: true });
    },
  });

  function set(changes: Partial<Values>): void {
    if (submitting.current) return;
    action.reset();
    for (const [field, value = ""] of Object.entries(changes)) {
      form.setValue(field, value, { shouldValidate: form.formState.isSubmitted });
    }
    form.clearErrors(WHOLE_FORM);
    const typed = changedIn(form.getValues(), saved);
    const kept = Object.entries(typed).filter(([field]) => !controls.get(field)?.secret);
    if (Object.keys(typed).length === 0) return forget();
    setDraft((old) => {
      const { base, revision: began } = old ?? { base: saved, revision };
      return { base, revision: began, values: { ...base, ...Object.fromEntries(kept) } };
    });
  }

  const stale = stored && errorOf(action.error).rule === STALE_RULE;
  const shownElsewhere = stale || faultsOfRefusal(controls, action.error).length > 0;
  return {
    name,
    values: values as Widened<V>,
    busy: action.busy,
    error: shownElsewhere ? null : action.error,
    done: action.done,
    dirty,
    restored: restored && dirty,
    set: set as FormState<Widened<V>>["set"],
    discard() {
      forget();
      form.reset(saved);
      action.reset();
    },
    // The form's own save changes what is stored, too.
    clashes: action.busy ? [] : clashes,
    keepMine() {
      setDraft({ base: saved, revision: stored?.revision as Revision, values: { ...saved, ...mine } });
      action.reset();
    },
    submit(event) {
      event.preventDefault();
      // React passes the event on through a portal, to the form that a dialog was opened from.
      event.stopPropagation();
      shieldClick();
      void form.handleSubmit((valid) => {
        if (!submitting.current) submitting.current = action.run(inputOf(valid));
      })();
    },
    fault: stale && clashes.length === 0 ? MOVED_ON : form.formState.errors[WHOLE_FORM]?.message,
    control: form.control,
    controls,
  };
}
