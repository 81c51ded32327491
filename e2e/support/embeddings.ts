import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** OpenAI's embeddings on loopback. Each of `meanings` is a dimension, and lists the words that have it. A word is a token. */
export async function startEmbeddings(meanings: string[]) {
  const inputs: string[][] = [];
  const server = createServer((request, response) => {
    void json(request).then((body) => {
      const { model, input } = body as { model?: string; input: string[] };
      response.setHeader("content-type", "application/json");
      if (request.url !== "/v1/embeddings" || !model || input.length > 2048 || input.some((text) => !text))
        return response.writeHead(400).end(JSON.stringify({ error: { message: "Invalid request" } }));
      inputs.push(input);
      const words = input.map((text): string[] => text.toLowerCase().match(/\w+/g) ?? []);
      const data = words.map((own, index) => ({
        index,
        embedding: [0.1, ...meanings.map((meaning) => Number(meaning.split(" ").some((word) => own.includes(word))))],
      }));
      return response.end(JSON.stringify({ data, model, usage: { prompt_tokens: words.flat().length } }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, inputs, stop };
}
