import { defineConfig } from "oxlint";
import { importDirections } from "./scripts/import-directions.mjs";

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import", "react", "vitest"],
  options: { typeAware: true },
  categories: { correctness: "error" },
  rules: {
    eqeqeq: ["error", "always", { null: "ignore" }],
    "prefer-const": "error",
    "import/no-cycle": "error",
    "react/forbid-elements": ["error", { forbid: [{ element: "form", message: "Use Form from ui/form." }] }],
    "typescript/no-floating-promises": "error",
    "typescript/no-misused-promises": "error",
    "typescript/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    "unicorn/filename-case": ["error", { case: "kebabCase" }],
    // The import directions know Node's modules by this prefix.
    "unicorn/prefer-node-protocol": "error",
    "vitest/valid-expect": ["error", { maxArgs: 2 }],
    "vitest/require-mock-type-parameters": "off",
    // These misread sound code: a suite shared by a call, destructured closures, and iterating over code points.
    "vitest/valid-describe-callback": "off",
    "typescript/unbound-method": "off",
    "typescript/no-misused-spread": "off",
  },
  overrides: [
    {
      files: ["{apps,packages}/*/src/**", "apps/dashboard/**/*.{ts,tsx}"],
      excludeFiles: ["**/test/**"],
      rules: {
        "typescript/explicit-function-return-type": ["error", { allowExpressions: true }],
        "typescript/no-explicit-any": "error",
      },
    },
    // Here a circle of types counts too: a tool must be readable without the code that lists and runs it.
    { files: ["packages/core/src/tools/**"], rules: { "import/no-cycle": ["error", { ignoreTypes: false }] } },
    ...importDirections,
  ],
});
