// What is said to a container's shells. It is POSIX sh with builtins only, as an image may hold nothing else.
import { MusterError } from "@muster/protocol";
import type { ExecRequest } from "../sandbox.ts";

export const STARTED = "run!";
export const NO_WORKDIR = 1;
export const NO_PROGRAM = 2;

/**
 * A lane's processes are those in its session or with its file size limit, a number too large to matter that serves as
 * a tag: unlike a variable, it survives `env -i`, and unlike a parent, a double fork.
 *
 * `members LANE TAG SKIPPED` sets `found` to the live ones. `mark` ends an answer on both streams. The shell's own
 * stderr is dropped, so that its notes on killed jobs are not taken for a command's.
 */
export function prelude(nonce: string): string {
  return `exec 3>&2 2>/dev/null
trap : HUP INT QUIT TERM
say() { printf '%s%s' '${nonce}' "$1"; }
mark() { say "$1"; say "$1" >&3; }
tag() { tag=; { read -r tag; read -r tag; read -r tag tag tag tag rest; } <"$1/limits"; }
members() {
  found=
  for path in /proc/[0-9]*; do
    case $3 in *" $path "*) continue ;; esac
    read -r stat <"$path/stat" || continue
    stat=\${stat##*) }
    case $stat in [ZX]*) continue ;; esac
    stat=\${stat#* * * }
    [ "\${stat%% *}" = "$1" ] || { tag "$path"; [ "$tag" = "$2" ]; } && found="$found \${path#/proc/}"
  done
}
`;
}

/** Prints the lane's process id and tag. */
export function openLane(number: number): string {
  return `ulimit -S -f ${2 ** 40 + number}; tag /proc/$$; own=$tag; bash=$(command -v bash); sh=$(command -v sh)
printf '%s %s' $$ "$own"; mark 000.`;
}

export function killLane(pid: number, tag: string): string {
  return `kill -9 -${pid}; while members ${pid} ${tag} ''; [ "$found" ]; do kill -9 $found; done; mark 000.`;
}

export function quote(word: string): string {
  if (word.includes("\0")) throw new MusterError("tool_error", "A command cannot contain a NUL character");
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export function assignment([name, value]: [string, string]): string {
  if (/^[A-Za-z_]\w*$/.test(name)) return `export ${name}=${quote(value)};`;
  throw new MusterError("tool_error", `In a sandbox, a variable's name has only letters, digits and _, unlike ${name}`);
}

/**
 * Its mark is the status, then `+` if processes remain. A command that takes input reads it from the lane itself, so
 * that lane exits before it could take what is left for a script.
 */
export function runCommand({ command, workdir, env, stdin }: ExecRequest): string {
  const words =
    typeof command === "string"
      ? `"\${bash:-$sh}" \${bash:+--noprofile} \${bash:+--norc} -c -- ${quote(command)}`
      : command.map(quote).join(" ");
  return `{ set -- /proc/[0-9]*; before=" $* "
( cd ${quote(workdir)} || exit ${NO_WORKDIR}; set -- ${words}; ${Object.entries(env).map(assignment).join(" ")}
command -v "$1" >/dev/null || exit ${NO_PROGRAM}; say '${STARTED}'; exec "$@" 2>&3 3>&- ) ${stdin ? "" : "</dev/null"}
status=$((1000 + $?)); members $$ "$own" "$before"; rest=\${found:++}; mark "\${status#1}\${rest:-.}"; ${stdin ? "exit;" : ""} }`;
}
