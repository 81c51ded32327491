import { chatWith, plainTurn, shellTurn } from "../calls.ts";
import { CLIENTS, latency, type Scenario, throughput } from "../measure.ts";
import { overHttp, sendAndWait } from "../trpc-calls.ts";

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  const chat = chatWith(gateway);
  const trpc = overHttp(gateway);

  report("A turn, /v1/chat/completions", await latency((id) => plainTurn(chat, id)));
  report("A turn, tRPC send and wait", await latency((id) => plainTurn(sendAndWait(trpc, `agent:main:s${id}`), id)));
  report("A turn with one shell call", await latency((id) => shellTurn(chat, id)));
  report(`Turns, ${CLIENTS} clients`, await throughput((id) => plainTurn(chat, id)));
};
