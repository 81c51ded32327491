// An ACP agent on the SDK. The prompt's last block chooses what it does.
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

console.log("Loaded cached credentials.");
const seen = {};
const cancelled = Promise.withResolvers();

async function answer({ params: { sessionId, prompt }, client }) {
  const update = (fields) => client.notify(acp.methods.client.session.update, { sessionId, update: fields });
  const chunk = (sessionUpdate, text) => update({ sessionUpdate, content: { type: "text", text } });
  const say = (text) => chunk("agent_message_chunk", text);

  async function deploy(kinds) {
    const toolCall = { toolCallId: "1" };
    await update({
      sessionUpdate: "tool_call",
      ...toolCall,
      title: "Deploy",
      kind: "execute",
      rawInput: { to: "prod" },
    });
    const options = kinds.map((kind) => ({ kind, optionId: kind, name: kind }));
    const { outcome } = await client.request(acp.methods.client.session.requestPermission, {
      sessionId,
      toolCall,
      options,
    });
    const status = outcome.optionId === "allow_once" ? "completed" : "failed";
    await update({ sessionUpdate: "tool_call_update", ...toolCall, status });
    await say(outcome.optionId ?? outcome.outcome);
  }

  const { text } = prompt.at(-1);
  if (text === "inspect") await say(JSON.stringify({ ...seen, prompt, env: process.env }));
  else if (text === "deploy") await deploy(["allow_always", "allow_once", "reject_always", "reject_once"]);
  else if (text === "deploy always") await deploy(["allow_always", "reject_always"]);
  else if (text === "refuse") return { stopReason: "refusal" };
  else if (text === "sign in") throw acp.RequestError.authRequired();
  else if (text === "crash") {
    console.error("out of cheese");
    process.exit(3);
  } else if (text === "hang") {
    // Notes a cancellation in its folder, and then ignores it.
    await say(String(process.pid));
    await cancelled.promise;
    writeFileSync("cancelled", sessionId);
    await new Promise(() => setInterval(() => {}, 1000));
  } else {
    await chunk("agent_thought_chunk", "Hm.");
    await say("You said: ");
    console.log('{"level":"info","msg":"halfway"}\n{ half: true }');
    await say(text);
  }
  return { stopReason: "end_turn" };
}

acp
  .agent({ name: "test-agent" })
  .onRequest(acp.methods.agent.initialize, ({ params }) => {
    seen.capabilities = params.clientCapabilities;
    return { protocolVersion: acp.PROTOCOL_VERSION };
  })
  .onRequest(acp.methods.agent.session.new, ({ params }) => {
    seen.cwd = params.cwd;
    return { sessionId: "only" };
  })
  .onRequest(acp.methods.agent.session.prompt, answer)
  .onNotification(acp.methods.agent.session.cancel, () => cancelled.resolve())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
