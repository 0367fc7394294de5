import js from "@eslint/js";
import {defineConfig, globalIgnores} from "eslint/config";
import globals from "globals";

export default defineConfig([
  // A virtual environment and the built docs contain third-party scripts.
  globalIgnores(["**/static/vendor/", ".venv*/", "site/"]),
  {
    files: ["**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: {globals: globals.browser},
    // A component omits props from a rest element by destructuring them.
    rules: {"no-unused-vars": ["error", {ignoreRestSiblings: true}]},
  },
  {
    // The HTML pages inline these files as classic scripts, which share one global scope.
    files: ["src/actionlet/report/static/*.js"],
    languageOptions: {sourceType: "script"},
  },
]);
