import { type Device, grantDeviceInput } from "@muster/protocol";
import { type ReactNode, useState } from "react";
import { Checkbox } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Section } from "../../ui/page.tsx";
import { useAgentIds } from "../agents/use-agents.ts";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { COMMAND_LABELS } from "./commands.ts";

interface Props {
  device: Device;
  onClose: () => void;
}

const commandBox = (command: string): string => `command ${command.replaceAll(".", " ")}`;
const agentBox = (agentId: string): string => `agent ${agentId}`;

export function GrantDialog({ device, onClose }: Props): ReactNode {
  const { id, name, address, offers, commands, agents, revision } = device;
  const [approving] = useState(!device.approvedAt);
  const agentIds = useAgentIds();
  const { approve, grant } = useTRPCClient().devices;
  const ticked: Record<string, boolean> = Object.fromEntries([
    ["forAll", agents === null],
    ...offers.map((command) => [commandBox(command), commands.includes(command)]),
    ...agentIds.map((agentId) => [agentBox(agentId), agents?.includes(agentId) ?? false]),
  ]);
  const form = useForm("device.grant", {
    subject: id,
    values: ticked,
    stored: { revision, queries: useTRPC().devices.pathFilter() },
    schema: grantDeviceInput,
    input: (values, baseRevision) => ({
      id,
      baseRevision,
      commands: offers.filter((command) => values[commandBox(command)]),
      agents: values.forAll ? null : agentIds.filter((agentId) => values[agentBox(agentId)]),
    }),
    call: (approving ? approve : grant).mutate,
    onDone: onClose,
  });
  return (
    <FormDialog
      form={form}
      title={approving ? `Approve ${name}?` : `Grants of ${name}`}
      submit={approving ? "Approve" : "Save"}
      onClose={onClose}
    >
      {approving && <p>It paired from {address}. Approve it only if you know whose it is.</p>}
      <Section title="It may be asked to">
        {offers.map((command) => (
          <Checkbox key={command} name={commandBox(command)} label={COMMAND_LABELS[command]} hint={command} />
        ))}
      </Section>
      <Section title="By">
        <Checkbox name="forAll" label="Every agent" hint="An agent also needs node.invoke named in its tools." />
        {!form.values.forAll && agentIds.map((each) => <Checkbox key={each} name={agentBox(each)} label={each} />)}
      </Section>
    </FormDialog>
  );
}

export function RevokeDialog({ device: { id, name }, onClose }: Props): ReactNode {
  const form = useForm("device.revoke", {
    input: () => ({ id }),
    call: useTRPCClient().devices.revoke.mutate,
    onDone: onClose,
  });
  return (
    <FormDialog form={form} title={`Revoke ${name}?`} submit="Revoke" danger onClose={onClose}>
      <p>It is cut off at once, and needs a new code to pair again.</p>
    </FormDialog>
  );
}
