import js from "@eslint/js";
import globals from "globals";

export default [
	{ ignores: ["build/", "tests/data/"] },
	js.configs.recommended,
	{ rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
	{ files: ["render/**", "agent/**"], languageOptions: { globals: globals.browser } },
	{ files: ["render/**"], languageOptions: { sourceType: "script" } },
	{ files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
