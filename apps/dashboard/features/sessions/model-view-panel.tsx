import { type Message, type ModelView, textOf, toolCallsOf } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";
import { Code, CodeBlock, JsonBlock } from "../../ui/code.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Disclosure } from "../../ui/disclosure.tsx";
import { Facts, Section } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useTRPC } from "../gateway/api.ts";
import { Images } from "../tools/result-view.tsx";
import { ContextMeter } from "./context-meter.tsx";
import type { SessionDialogProps } from "./session-dialogs.tsx";

export function ModelViewPanel({ session: { sessionKey }, onClose }: SessionDialogProps): ReactNode {
  const query = useQuery(useTRPC().sessions.context.queryOptions({ sessionKey }, { gcTime: 0 }));
  return (
    <Dialog title="What the model sees" place="right" onClose={onClose}>
      <p className="text-muted">The next request of this session, if you were to send a message now.</p>
      <Loaded query={query}>{(view) => <Request {...view} />}</Loaded>
    </Dialog>
  );
}

const MEMORY_LEFT_OUT = {
  private: "It also had somebody else's memory, which is not shown.",
  deleted: "It also had a memory that has since been deleted.",
};

export function TaskPromptsPanel({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const query = useQuery(useTRPC().tasks.prompts.queryOptions({ id }, { gcTime: 0 }));
  return (
    <Dialog title="What its model saw" place="right" onClose={onClose}>
      <Loaded query={query}>
        {({ prompts, messages }) =>
          prompts.length === 0 ? (
            <p className="text-muted">No prompt was kept for this task.</p>
          ) : (
            <>
              {prompts.map(({ fromCall, model, thinking, sampling, memoryLeftOut, ...prompt }) => (
                <Fragment key={fromCall}>
                  <Facts
                    facts={{
                      "From call": prompts.length > 1 && fromCall,
                      Model: <Code>{model}</Code>,
                      Thinking: thinking,
                      Sampling: sampling && <Code>{JSON.stringify(sampling)}</Code>,
                      Memory: memoryLeftOut && MEMORY_LEFT_OUT[memoryLeftOut],
                    }}
                  />
                  <Prompt {...prompt} />
                </Fragment>
              ))}
              <Messages messages={messages} />
              <p className="text-muted">Those are of its first call. What followed is in its timeline.</p>
            </>
          )
        }
      </Loaded>
    </Dialog>
  );
}

function Request({ model, thinking, estimatedTokens, windowTokens, messages, ...prompt }: ModelView): ReactNode {
  return (
    <>
      <Facts
        facts={{
          Model: model ? <Code>{model}</Code> : "None",
          Thinking: thinking,
          "Estimated size": <ContextMeter used={estimatedTokens} size={windowTokens} />,
        }}
      />
      <Prompt {...prompt} />
      <Messages messages={messages} />
    </>
  );
}

function Prompt({ systemPrompt, tools }: Pick<ModelView, "systemPrompt" | "tools">): ReactNode {
  return (
    <>
      <Section title="System prompt">
        <CodeBlock label="system prompt" text={systemPrompt} />
      </Section>
      <Section title="Tools" action={<span className="text-muted">{tools.length}</span>}>
        <div className="divide-y rounded-lg border *:px-2 *:py-1.5 empty:hidden">
          {tools.map(({ name, description, parameters }) => (
            <Disclosure key={name} summary={<span className="font-medium text-ink">{name}</span>}>
              <p className="pb-2 wrap-anywhere whitespace-pre-wrap">{description}</p>
              <JsonBlock label={`parameters of ${name}`} value={parameters} />
            </Disclosure>
          ))}
        </div>
      </Section>
    </>
  );
}

function Messages({ messages }: { messages: Message[] }): ReactNode {
  return (
    <Section title="Messages" action={<span className="text-muted">{messages.length}</span>}>
      <ol className="divide-y rounded-lg border empty:hidden">
        {messages.map((message, index) => (
          <RawMessage key={index} message={message} />
        ))}
      </ol>
    </Section>
  );
}

function RawMessage({ message }: { message: Message }): ReactNode {
  const calls = message.role === "assistant" ? toolCallsOf(message) : [];
  const lines = [textOf(message.content), ...calls.map((call) => `${call.name}(${JSON.stringify(call.arguments)})`)];
  return (
    <li className="space-y-1 p-3 text-xs">
      <p className="font-medium text-muted">
        {message.role === "toolResult" ? `result of ${message.toolName}` : message.role}
      </p>
      <pre className="leading-5 wrap-anywhere whitespace-pre-wrap">{lines.filter(Boolean).join("\n")}</pre>
      {message.role !== "assistant" && <Images content={message.content} />}
    </li>
  );
}
