// Lints all JavaScript and TypeScript in the repository: npm run lint --prefix sdk/js
import { createRequire } from "node:module";

// The linter is installed with the SDK, which has the only package that is built.
const require = createRequire(new URL("sdk/js/", import.meta.url));
const { defineConfig, globalIgnores } = require("eslint/config");
const globals = require("globals");
const javascript = require("@eslint/js");
const typescript = require("typescript-eslint");

const pages = ["internal/demo/slacksim/web/static/**", "internal/demo/**"];

export default defineConfig(
  globalIgnores(["sdk/js/dist", "sdk/js/build", "**/.*/"]),
  javascript.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  { files: pages, languageOptions: { globals: globals.browser } },
  { ignores: pages, languageOptions: { globals: globals.node } },
  { files: ["**/*.{ts,mts}"], extends: [typescript.configs.recommended] },
  {
    files: ["sdk/js/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
);
