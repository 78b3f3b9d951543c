import js from "@eslint/js";

export default [
    { ignores: ["build*/"] },
    js.configs.recommended,
    {
        files: ["tests/browser/*.js"],
        languageOptions: { globals: { fetch: "readonly", location: "readonly", performance: "readonly" } },
        rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
    },
];
