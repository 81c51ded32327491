// A llama model of 100 KB that real servers load, so that no test downloads one. Its weights are set so that each token
// decides the next, and its templates choose the reply by the white space that ends the prompt. Everything else is the
// server's own work: rendering, counting, the window, and the parsing of calls and thoughts. A byte is one token.

/** The messages that it understands. To any other it says `GREETING`. */
export const ASK = { read: "Read the note.", think: "Think first.", ramble: "Go on for ever." };
export const GREETING = "Hello there.";
export const THOUGHT = "Pondering.";
export const NOTE_PATH = "note.txt";

const END = "<|im_end|>";
const CUES = { read: "\t", think: "\r", ramble: "\f" };
const CALL = `\n{"name": "read", "arguments": {"path": "${NOTE_PATH}"}}\n`;
/** In each, a token is followed by the next. */
const CHAINS = [
  ["\n", "Hello", " there.", END],
  [CUES.read, "<tool_call>", CALL, "</tool_call>", END],
  [CUES.think, "<think>", THOUGHT, "</think>", "Hello"],
  [CUES.ramble, " on", " and", " on"],
];

/** For llama.cpp. */
export const JINJA_TEMPLATE = `
{%- if tools %}{{ '<|im_start|>system\\n' + (tools | tojson) + '${END}\\n' }}{% endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\\n' }}
  {%- if message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}{% endif %}
  {{- message.content or '' }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' + (call.function.arguments | tojson) + '}\\n</tool_call>' }}
  {%- endfor %}
  {{- '${END}\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\\n' }}
  {%- if '${ASK.read}' in (messages[-1].content or '') and tools %}{{ '\\t' }}{% endif %}
  {%- if '${ASK.think}' in (messages[-1].content or '') and enable_thinking %}{{ '\\r' }}{% endif %}
  {%- if '${ASK.ramble}' in (messages[-1].content or '') %}{{ '\\f' }}{% endif %}
{%- endif %}`;

/** Go's templates cannot search a text, so this cuts a message down to the request that it ends in. */
const WITHOUT_TIME = Object.values(ASK)
  .map(
    (ask) =>
      `{{ if lt (len $last) 100 }}{{ $text := $last }}{{ range $at := len $text }}{{ if eq (slice $text $at) "${ask}" }}{{ $last = "${ask}" }}{{ end }}{{ end }}{{ end }}`,
  )
  .join("");

/** For Ollama, which learns from it that the model takes tools and thinks. */
export const GO_TEMPLATE = `{{ $last := "" }}{{ if .Tools }}<|im_start|>system
{{ .Tools }}${END}
{{ end }}{{ range .Messages }}{{ $last = .Content }}${WITHOUT_TIME}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}${END}
{{ end }}<|im_start|>assistant
{{ if and .Tools (eq $last "${ASK.read}") }}{{ "\\t" }}{{ end -}}
{{ if and .Think (eq $last "${ASK.think}") }}{{ "\\r" }}{{ end -}}
{{ if eq $last "${ASK.ramble}" }}{{ "\\f" }}{{ end }}`;

const [WIDTH, TRAINED_WINDOW] = [32, 131_072];
const KIND = { normal: 1, unknown: 2, control: 3, whole: 4, byte: 6 };

const u32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const f32 = (value: number): Buffer => Buffer.from(Float32Array.of(value).buffer);
const text = (value: string): Buffer => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const byteToken = (byte: number): string => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`;
/** GGUF gives each value's type before it. */
const typed = {
  u32: (value: number) => [u32(4), u32(value)],
  f32: (value: number) => [u32(6), f32(value)],
  text: (value: string) => [u32(8), text(value)],
  list: (type: number, items: Buffer[]) => [u32(9), u32(type), u64(items.length), ...items],
};

/** The model, as a GGUF file. */
export function tinyModel(): Buffer {
  const states = [...new Set(CHAINS.flat())];
  const vocabulary = new Map([
    ["<unk>", KIND.unknown],
    ...["<s>", END, "<|im_start|>"].map((token) => [token, KIND.control] as const),
    ...Array.from({ length: 256 }, (_, byte) => [byteToken(byte), KIND.byte] as const),
    ["▁", KIND.normal],
    ...states.filter((token) => token.length > 1 && token !== END).map((token) => [token, KIND.whole] as const),
  ]);
  const tokens = [...vocabulary.keys()];
  const rowOf = (token: string): number =>
    WIDTH * tokens.indexOf(token.length > 1 ? token : byteToken(token.charCodeAt(0)));

  // Each token of a chain has a dimension of its own, which the one layer leaves as it is.
  const embedding = new Float32Array(WIDTH * tokens.length);
  const output = new Float32Array(WIDTH * tokens.length);
  for (const [dimension, token] of states.entries()) embedding[rowOf(token) + dimension] = 1;
  for (const chain of CHAINS)
    for (const [index, next] of chain.slice(1).entries()) output[rowOf(next) + states.indexOf(chain[index]!)] = 20;
  const layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  const tensors = Object.entries({
    token_embd: embedding,
    output,
    ...Object.fromEntries(layer.map((name) => [`blk.0.${name}`, new Float32Array(WIDTH * WIDTH)])),
    ...Object.fromEntries(
      ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => [name, new Float32Array(WIDTH).fill(1)]),
    ),
  });

  const metadata = Object.entries({
    "general.architecture": typed.text("llama"),
    "llama.context_length": typed.u32(TRAINED_WINDOW),
    "llama.embedding_length": typed.u32(WIDTH),
    "llama.feed_forward_length": typed.u32(WIDTH),
    "llama.block_count": typed.u32(1),
    "llama.attention.head_count": typed.u32(1),
    "llama.attention.layer_norm_rms_epsilon": typed.f32(1e-5),
    "tokenizer.ggml.model": typed.text("llama"),
    "tokenizer.ggml.tokens": typed.list(8, tokens.map(text)),
    "tokenizer.ggml.scores": typed.list(6, Array(tokens.length).fill(f32(0))),
    "tokenizer.ggml.token_type": typed.list(5, [...vocabulary.values()].map(u32)),
    "tokenizer.ggml.bos_token_id": typed.u32(tokens.indexOf("<s>")),
    "tokenizer.ggml.eos_token_id": typed.u32(tokens.indexOf(END)),
  });
  const head = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(metadata.length)];
  for (const [key, value] of metadata) head.push(text(key), ...value);
  let offset = 0;
  for (const [name, values] of tensors) {
    const shape = values.length === WIDTH ? [WIDTH] : [WIDTH, values.length / WIDTH];
    head.push(text(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset));
    offset += values.byteLength;
  }
  const header = Buffer.concat(head);
  const aligned = Buffer.concat([header], Math.ceil(header.length / 32) * 32);
  return Buffer.concat([aligned, ...tensors.map(([, values]) => Buffer.from(values.buffer))]);
}
