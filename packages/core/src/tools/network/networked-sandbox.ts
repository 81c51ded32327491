import { programEnv } from "@muster/network";
import { PROXY_PORT, type Sandbox } from "@muster/sandbox";
import { placeholdersOf } from "../../secrets/placeholders.ts";
import { Pass, type PassTerms } from "./pass.ts";
import { egressOf } from "./proxy.ts";

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

function each(names: string[], value: string): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, value]));
}

async function environmentOf(pass: Pass, onHost: boolean): Promise<Record<string, string>> {
  const proxy = await egressOf(pass.app);
  const { secrets } = pass;
  const port = onHost ? await proxy.hostPort() : PROXY_PORT;
  return {
    ...placeholdersOf(secrets),
    ...each(PROXY_VARIABLES, `http://${proxy.issueTicket(pass)}@127.0.0.1:${port}`),
    NODE_USE_ENV_PROXY: "1",
    GIT_HTTP_PROXY_AUTHMETHOD: "basic",
    ...(await proxy.trust(secrets.length > 0)),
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
      if (onHost && pass.secrets.length === 0)
        return sandbox.exec({ ...request, env: { ...programEnv(), ...request.env } });
      try {
        return await sandbox.exec({ ...request, env: { ...(await environmentOf(pass, onHost)), ...request.env } });
      } finally {
        await pass.end();
        tell();
      }
    },
  };
}
