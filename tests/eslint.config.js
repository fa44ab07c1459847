// Run from the top of the repository, so that the console is within reach.
const js = require("@eslint/js");

const globals = { Buffer: "readonly", console: "readonly", process: "readonly" };

module.exports = [
  js.configs.recommended,
  { files: ["tests/**/*.js"], languageOptions: { sourceType: "commonjs", globals } },
  {
    files: ["client/node/**/*.js", "**/*.mjs"],
    languageOptions: {
      globals: {
        ...globals,
        ...Object.fromEntries(
          ["AbortController", "AbortSignal", "URL", "clearTimeout", "setTimeout"].map((name) => [
            name,
            "readonly",
          ]),
        ),
      },
    },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-redeclare": ["error", { builtinGlobals: false }],
    },
  },
  {
    files: ["server/console/*.js"],
    rules: {
      // tsc knows the browser's names, and checks them.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
