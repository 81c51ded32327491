// What the sweep's inputs name. Every address is the sweep's own server on loopback, every command and script is a
// comment, and every path is inside the gateway's temporary home.
import type { Field } from "./inputs.ts";

export interface Fixtures {
  site: string;
  home: string;
  taskId: string;
  automationId: string;
  keyId: string;
  conversationRef: string;
}

export const SESSION = "agent:main:sweep";
/** Replaced with the config's revision as each input is sent. */
export const REVISION = "(current revision)";

const PICTURE = "data:image/png;base64,AAAA";

const oneLine = (text: string): string => text.replaceAll(/[\r\n]/g, " ");
const inScratch: Field = { wrap: [(text) => `scratch/${text}`] };

const AGENT_SETTINGS = [
  (text: string) => ({ name: text }),
  (text: string) => ({ skills: [text] }),
  (text: string) => ({ tools: { deny: [text] } }),
  (text: string) => ({ skills: text.slice(0, 19_000).split("") }),
  // Too many values for a request's JSON, but not for a config that is sent as text.
  (text: string) => ({ skills: text.slice(0, 45_000).split("") }),
  (text: string) => ({ [text]: 1 }),
];
const DOCUMENTS = [
  ...AGENT_SETTINGS.map((settings) => (text: string) => ({ agents: { entries: { spare: settings(text) } } })),
  (text: string) => ({ logging: { redactPatterns: [text] } }),
  (text: string) => ({ [text]: 1 }),
];
const AS_TEXT = [(text: string) => text, ...DOCUMENTS.map((make) => (text: string) => JSON.stringify(make(text)))];

export function fieldsOf(target: string, given: Fixtures): Record<string, Field> {
  const common: Record<string, Field> = {
    agentId: { plain: "main" },
    sessionKey: { plain: SESSION },
    targetSessionKey: { plain: SESSION },
    id: { plain: given.taskId },
    baseRevision: { plain: REVISION },
    revision: { plain: "1" },
    messageId: { plain: "1" },
    expression: { plain: "0 0 1 1 *" },
    everySeconds: { plain: 86_400 },
    tool: { plain: "sessions_list" },
    command: { plain: "true", wrap: [(text) => `true #${oneLine(text)}`] },
    script: { plain: "1", wrap: [(text) => `1 //${oneLine(text)}`] },
    url: { plain: given.site, wrap: [(text) => `${given.site}/${text}`] },
    callbackUrl: { wrap: [(text) => `${given.site}/${text}`] },
    redirectUrl: { plain: `${given.site}/back`, wrap: [(text) => `${given.site}/${text}`] },
    // It names a row, and nothing on disk.
    fileId: { plain: "none", wrap: [(text) => text] },
    media: { ...inScratch, plain: "scratch/large.txt" },
    origin: { wrap: [(text) => `${given.site}/${text}`] },
    directory: { plain: `${given.home}/scratch`, wrap: [(text) => `${given.home}/scratch/${text}`] },
    path: { ...inScratch, plain: "scratch/large.txt" },
    workdir: inScratch,
    // Only a model reads it. The name merely has "script" in it.
    description: { plain: "a", wrap: [(text) => text] },
    patch: { wrap: DOCUMENTS },
    document: { plain: {}, wrap: [...DOCUMENTS, ...AS_TEXT] },
  };
  // A call that waited as long as it may would outlast the sweep.
  const briefly: Field = { plain: 1, wrap: [() => 1] };
  const particular: [RegExp, Record<string, Field>][] = [
    [/^agents\./, { id: { plain: "spare" }, settings: { wrap: AGENT_SETTINGS } }],
    [/^agents\.create/, { id: { plain: "made" } }],
    [/^agents\.writeFile/, { agentId: { plain: "spare" }, baseRevision: { wrap: [() => null] } }],
    [/^providers\./, { id: { plain: "local" }, model: { plain: "small" } }],
    [/^providers\./, { settings: { wrap: [(apiKey) => ({ apiKey }), (text) => ({ headers: { "x-a": text } })] } }],
    [/^config\.import/, { text: { plain: "{}", wrap: AS_TEXT } }],
    [/^automations\./, { id: { plain: given.automationId } }],
    // The names of a draft's files are fixed, and it is only stored.
    [/^(versions|evals|tasks\.replay)/, { files: { wrap: [(text) => ({ "AGENTS.md": text })] } }],
    [/^(feedback|evals)\./, { taskId: { plain: given.taskId } }],
    [/^keys\./, { id: { plain: given.keyId } }],
    // It is stored, and no command of the sweep connects.
    [/^network\./, { host: { plain: new URL(given.site).host, wrap: [(text) => `${text}.invalid`] } }],
    [/^secrets\./, { value: { plain: "sweep-7Kq92mZp4" }, baseRevision: { wrap: [() => null] } }],
    [/^conversations_/, { conversationRef: { plain: given.conversationRef }, timeoutSeconds: briefly }],
    [/^questions\.list/, { timeoutSeconds: briefly }],
    [/^(glob|grep)$/, { path: { ...inScratch, plain: "scratch" } }],
    [/^write$/, { path: { ...inScratch, plain: "scratch/written.txt" } }],
    [/^edit$/, { oldText: { plain: "the end" }, newText: { plain: "the end" } }],
    [/^sessions_(send|history)$/, { sessionKey: { plain: "agent:main:main" } }],
    [/^\/v1\/(chat|responses)/, { model: { plain: "muster" }, role: { plain: "user" }, content: { plain: "a" } }],
    [/^\/v1\/responses/, { image_url: { plain: PICTURE, wrap: [(text) => PICTURE + text] } }],
    [/^\/v1\/chat/, { url: { plain: PICTURE, wrap: [(text) => PICTURE + text] } }],
    [/^\/hooks/, { mentioned: { plain: true } }],
    [/^\/mcp/, { method: { plain: "tools/call" }, name: { plain: "sessions_list" } }],
    [/^sessions_spawn$/, { message: { plain: "a" } }],
  ];
  return Object.assign(common, ...particular.filter(([names]) => names.test(target)).map(([, fields]) => fields));
}
