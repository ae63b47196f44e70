import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" } },
  { files: ["reports/**/*.js"], languageOptions: { globals: globals.browser } },
  // Tests also hand functions to the browser.
  {
    files: ["profiler/**/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
