// Which part of the tree may import which, as overrides of the linter's no-restricted-imports rule.

/** The folders of packages/core/src. Each may import its own row and those above it. */
const CORE_ROWS = [
  ["kernel"],
  ["access", "audit"],
  ["agents", "skills", "secrets", "people"],
  ["config", "channels"],
  ["sessions"],
  ["tasks", "webhooks", "notifications", "files", "devices", "canvas"],
  ["runs", "folders"],
  ["conversations", "automations"],
  ["tools"],
  ["versions"],
  ["worker", "turns", "leaving", "moving", "evals"],
];

const WORKSPACES = ["protocol", "network", "client", "runtime", "sandbox", "core", "gateway", "dashboard", "cli"];

const ban = (regex, message, options) => ({ regex, message, ...options });
const anyOf = (names) => `(${names.join("|")})`;

const noPi = ban("^@earendil-works/", "Only packages/runtime imports pi.");
const noNode = ban("^node:", "This code runs in browsers too.");
const noDatabase = ban("^(pg|graphile-worker|kysely|@prisma/.*)$", "This code has no database.");
const noRawMutation = ban("^@tanstack/react-query$", "Use useAction or useForm: see Add a form in CONTRIBUTING.md.", {
  importNames: ["useMutation"],
});
const gatewayTypes = ban("^@muster/gateway", "Only types may come from the gateway.", { allowTypeImports: true });

/** Bans every workspace but `allowed`, and any path into another workspace's files. */
function only(allowed, paths = WORKSPACES) {
  const others = WORKSPACES.filter((name) => !allowed.includes(name));
  return [
    ban(`^@muster/${anyOf(others)}(/|$)`, `This code may import only: ${allowed.join(", ") || "no other workspace"}.`),
    ban(`\\.\\./(apps/|packages/)?${anyOf(paths)}/(src|app|features|ui)/`, "Import a workspace by its package name."),
  ];
}

const core = [...only(["protocol", "network", "runtime", "sandbox"]), noPi];
const publicFaces = ["protocol", "client"];

function coreRow(row, index) {
  const below = [...CORE_ROWS.slice(index + 1).flat(), "index.ts"];
  const upward = ban(`^(\\.\\./)+${anyOf(below)}(/|$)`, `${row.join(", ")} may import only the rows above it.`);
  return row.map((folder) => [`packages/core/src/${folder}/**`, [...core, upward]]);
}

// A later entry replaces an earlier one for the files that both match.
const DIRECTIONS = [
  ["packages/protocol/src/**", [...only([]), noPi, noNode, noDatabase]],
  ["packages/client/src/**", [...only(["protocol", "gateway"]), gatewayTypes, noPi, noNode, noDatabase]],
  ["packages/network/src/**", [...only([]), noPi, noDatabase]],
  ["packages/runtime/src/**", [...only(["protocol", "network"]), noDatabase]],
  ["packages/sandbox/src/**", [...only(["protocol"]), noPi, noDatabase]],
  ["packages/core/src/**", core],
  ["packages/core/src/*/**", [ban(".", "Give this folder a row in scripts/import-directions.mjs.")]],
  ...CORE_ROWS.flatMap(coreRow),
  ["apps/gateway/src/**", [...only(["protocol", "network", "core"]), noPi]],
  ["apps/dashboard/**", [...only(publicFaces), noPi, noDatabase, noRawMutation]],
  ["apps/cli/src/**", [...only([...publicFaces, "network"]), noPi, noDatabase]],
  ["apps/cli/src/commands/gateway.ts", [...only([...publicFaces, "gateway"]), noPi, noDatabase]],
  ["{e2e,bench,crash,demo}/**", [...only(publicFaces), noPi]],
  [
    "e2e/support/**",
    [
      ...only(
        publicFaces,
        WORKSPACES.filter((name) => name !== "gateway"),
      ),
      {
        group: ["**/apps/gateway/src/**", "!**/src/host", "!**/src/host/*"],
        message: "Only the gateway's host/ is open.",
      },
      noPi,
    ],
  ],
];

export const importDirections = DIRECTIONS.map(([files, patterns]) => ({
  files: [files],
  rules: { "no-restricted-imports": ["error", { patterns }] },
}));
