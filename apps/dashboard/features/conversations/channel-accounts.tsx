import type { ChannelStatus } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Code, CodeBlock } from "../../ui/code.tsx";
import { Link } from "../../ui/link.tsx";
import { Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { type Column, Table } from "../../ui/table.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";

const TONES: Record<ChannelStatus["state"], Tone> = { connecting: "warn", connected: "good", failed: "bad" };

const COLUMNS: Column<ChannelStatus>[] = [
  {
    header: "Account",
    grow: true,
    cell: ({ channel, account, error }) => (
      <div className="wrap-anywhere">
        <span className="font-medium">{channel}</span> <span className="text-muted">{account}</span>
        <div>
          {error ? (
            <span className="text-bad">{error}</span>
          ) : (
            channel === "webhook" && <Code>POST /hooks/{account}</Code>
          )}
        </div>
      </div>
    ),
  },
  { header: "State", cell: ({ state }) => <Badge tone={TONES[state]}>{state}</Badge> },
  { header: "Actions", cell: (status) => status.state === "failed" && <Reconnect {...status} /> },
];

function Reconnect({ channel, account }: ChannelStatus): ReactNode {
  const reconnect = useAction("channel.reconnect", useTRPCClient().channels.reconnect.mutate);
  return (
    <ActionButton action={reconnect} input={{ channel, account }}>
      Try again
    </ActionButton>
  );
}

export function ChannelAccounts(): ReactNode {
  const query = useQuery(useTRPC().channels.list.queryOptions());
  return (
    <Section title="Accounts" action={<Link href="/config">Open the config</Link>}>
      <Loaded query={query}>
        {({ items }) =>
          items.length > 0 ? (
            <Table
              label="Channel accounts"
              columns={COLUMNS}
              rows={items}
              rowKey={(row) => `${row.channel}:${row.account}`}
            />
          ) : (
            <>
              <p className="text-muted">
                No channel is set up. Add Telegram, Discord, Slack or a webhook to the config, such as:
              </p>
              <CodeBlock
                label="example channel"
                text={'channels: { telegram: { botToken: "${TELEGRAM_BOT_TOKEN}" } }'}
              />
            </>
          )
        }
      </Loaded>
    </Section>
  );
}
