import { PROXY_PORT, type Sandbox } from "@muster/sandbox";
import { placeholdersOf } from "../../secrets/placeholders.ts";
import { Pass, type PassTerms } from "./pass.ts";
import { egressOf } from "./proxy.ts";

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
/** Each of these replaces a program's own list of authorities. */
const TRUST_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "CARGO_HTTP_CAINFO",
  "AWS_CA_BUNDLE",
];

function each(names: string[], value: string): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, value]));
}

async function environmentOf(pass: Pass, onHost: boolean): Promise<Record<string, string>> {
  const proxy = await egressOf(pass.app);
  const { secrets } = pass;
  const trust = secrets.length > 0 ? await proxy.trustFiles() : null;
  const port = onHost ? await proxy.hostPort() : PROXY_PORT;
  return {
    ...placeholdersOf(secrets),
    ...each(PROXY_VARIABLES, `http://${proxy.issueTicket(pass)}@127.0.0.1:${port}`),
    NODE_USE_ENV_PROXY: "1",
    GIT_HTTP_PROXY_AUTHMETHOD: "basic",
    ...(trust && { ...each(TRUST_VARIABLES, trust.all), NODE_EXTRA_CA_CERTS: trust.extra }),
  };
}

/**
 * A sandbox whose commands have the proxy and their secrets' placeholders. What the proxy has to tell goes to their
 * stderr. A command on the host needs the proxy only if it has a secret.
 */
export function networkedSandbox(sandbox: Sandbox, terms: PassTerms): Sandbox {
  return {
    ...sandbox,
    async exec(request) {
      const notes: string[] = [];
      const tell = (): void => {
        const text = notes.splice(0).join("");
        if (text) request.onOutput("stderr", Buffer.from(`\n${text}`));
      };
      const pass = new Pass(terms, (note) => {
        notes.push(`[Network: ${note}]\n`);
        // A background process is read while it runs. Any other command's notes come last, where no cut hides them.
        if (request.stdin) tell();
      });
      const onHost = terms.approved === null;
      if (onHost && pass.secrets.length === 0) return sandbox.exec(request);
      try {
        return await sandbox.exec({ ...request, env: { ...(await environmentOf(pass, onHost)), ...request.env } });
      } finally {
        await pass.end();
        tell();
      }
    },
  };
}
