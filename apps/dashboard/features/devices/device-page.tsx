"use client";
import { connectDevice, type DeviceHandlers } from "@muster/client";
import { DEVICE_COMMANDS, pairDeviceInput } from "@muster/protocol";
import { type ReactNode, useCallback, useState, useSyncExternalStore } from "react";
import { Field, Input } from "../../ui/field.tsx";
import { Form, Submit } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Logo } from "../../ui/logo.tsx";
import { Notice } from "../../ui/notice.tsx";
import { PairedDevice } from "./paired-device.tsx";
import { setConsent, useRequests } from "./use-requests.ts";

const TOKEN_KEY = "muster-device-token";
const neverChanges = (): (() => void) => () => {};

/** Open to anyone: a pairing code, not a key, lets a device in. */
export function DevicePage(): ReactNode {
  const inBrowser = useSyncExternalStore(
    neverChanges,
    () => true,
    () => false,
  );
  return (
    <main className="mx-auto flex max-w-md flex-col gap-5 p-4 pt-8">
      <Logo />
      <h1 className="text-lg font-semibold tracking-tight">This device</h1>
      {inBrowser && <ThisDevice />}
    </main>
  );
}

function ThisDevice(): ReactNode {
  const { handlers, requests } = useRequests();
  const [token, setToken] = useState(() => localStorage.getItem(TOKEN_KEY));
  const [revoked, setRevoked] = useState(false);

  const forget = useCallback((wasRevoked: boolean): void => {
    localStorage.removeItem(TOKEN_KEY);
    for (const command of DEVICE_COMMANDS) setConsent(command, "ask");
    setRevoked(wasRevoked);
    setToken(null);
  }, []);

  function remember(issued: string): void {
    localStorage.setItem(TOKEN_KEY, issued);
    history.replaceState(null, "", location.pathname);
    setToken(issued);
  }

  return (
    <>
      {!isSecureContext && (
        <Notice tone="warn" title="This address is not secure">
          A browser shares its camera, screen and location only over HTTPS or with localhost. Open this page at the
          HTTPS address of the gateway. Here it can only show messages.
        </Notice>
      )}
      {revoked && !token && <Notice tone="warn">An admin revoked this device. It needs a new code.</Notice>}
      {token ? (
        <PairedDevice token={token} handlers={handlers} requests={requests} onForget={forget} />
      ) : (
        <PairForm handlers={handlers} onPaired={remember} />
      )}
    </>
  );
}

function PairForm({ handlers, onPaired }: { handlers: DeviceHandlers; onPaired: (token: string) => void }): ReactNode {
  const form = useForm("device.pair", {
    values: { code: location.hash.slice(1), name: "" },
    draft: "memory",
    schema: pairDeviceInput.omit({ commands: true }),
    input: (values) => values,
    async call(values: { code: string; name: string }) {
      const connection = await connectDevice({ url: origin, ...values, handlers });
      await connection.close();
      return connection.token;
    },
    onDone: onPaired,
  });
  return (
    <Form form={form} footer={<Submit>Pair</Submit>} className="flex flex-col gap-4 rounded-xl border bg-surface p-5">
      <p>
        Once paired and approved, agents can ask this browser for photos, recordings and its location while this page is
        open. You are asked each time, unless you choose otherwise.
      </p>
      <Field label="Pairing code" hint="An admin makes one on the Devices page.">
        <Input name="code" required autoCapitalize="characters" />
      </Field>
      <Field label="Name" hint="Agents call the device by this name.">
        <Input name="name" required maxLength={60} placeholder="Kitchen tablet" />
      </Field>
    </Form>
  );
}
