import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { parsePrefix, startsWithPrefix } from "../src/tools/approvals/prefix.ts";

const covered = (command: string) => startsWithPrefix(command, ["kubectl get *"]);

test.each([
  "kubectl get",
  "kubectl get pods -A\n",
  `  kubectl   'get' "pods" -l app=web -o 'jsonpath={.items[*].metadata.name}'`,
  "kubectl get -f manifests/*.yaml",
  "kubectl get 'a; b' \\; '$(c)' # d; e",
])("covers %j", async (command) => expect(await covered(command)).toBe(true));

test.each([
  "kubectl getx",
  "kubectl delete pods",
  "kubectl 'get pods'",
  "kubectl ge? pods",
  "kubectl get pods; rm x",
  "kubectl get pods\nrm x",
  "kubectl get pods && rm x",
  "kubectl get pods | sh",
  "kubectl get pods &",
  "kubectl get $(rm x)",
  'kubectl get "$(rm x)"',
  "kubectl get `rm x`",
  "kubectl get $HOME",
  "kubectl get ${a:=b}",
  "kubectl get $((a[$(rm x)]))",
  "kubectl get [$(rm x)]",
  "kubectl get <(rm x)",
  "kubectl get pods > x",
  "kubectl get pods <<< x",
  "KUBECONFIG=x kubectl get pods",
  "(kubectl get pods)",
  "kubectl get 'pods",
  `kubectl get ${"a".repeat(20_000)}`,
])("does not cover %#", async (command) => expect(await covered(command)).toBe(false));

test.each(["*", " *", "kubectl get", "kubectl get*", "kubectl * *", "a | b *", "$A *", "~/bin/a *", "A=1 b *"])(
  "%j is not a prefix",
  (prefix) => expect(parsePrefix(prefix)).rejects.toMatchObject({ type: "invalid_request" }),
);

test("in real bash, whatever is covered makes that one call and no file", async () => {
  const signs = "  a'\"\\;&|$()`><#{},[]*?!@=~\n\u00a0\u2028".split("");
  const piece = fc.constantFrom(...signs, "mark", " mark", "$(mark)", "`mark`", "$[", "$'");
  const tails = await fc.sample(fc.array(piece, { minLength: 1, maxLength: 7 }), { seed: 19, numRuns: 20_000 });
  const commands = [];
  for (const command of new Set(tails.map((tail) => `kubectl get${tail.join("")}`)))
    if (await covered(command)) commands.push(command);
  expect(commands.length).toBeGreaterThan(100);

  const cwd = mkdtempSync(join(tmpdir(), "muster-prefix-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const script = `kubectl() { echo "kubectl $1"; }; command_not_found_handle() { echo "$1" >> ran; }
    while IFS= read -rd '' command; do eval "$command" 2>/dev/null || echo refused; done`;
  const lines = execFileSync("bash", ["--norc", "-c", script], { cwd, input: `${commands.join("\0")}\0` })
    .toString()
    .split("\n");
  expect(commands.filter((_, at) => !["kubectl get", "refused"].includes(lines[at]))).toEqual([]);
  expect(readdirSync(cwd)).toEqual([]);
});
