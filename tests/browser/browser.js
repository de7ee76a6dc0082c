// Shared by the browser tests: one Chromium for each test file, and pages that must stay error-free.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { chromium } = require("playwright-core");

const ROOT = path.resolve(__dirname, "../..");
const FLAMEAGENT = process.env.FLAMEAGENT ?? path.join(ROOT, "build/flameagent");
const CHROMIUM = findProgram("chromium");

let launching;
after(async () => (await launching)?.close());

function findProgram(name) {
	return process.env.PATH.split(":")
		.map((folder) => path.join(folder, name))
		.find((program) => fs.existsSync(program));
}

/** Runs the binary in `folder`, and returns its standard output. */
function flameagent(folder, ...words) {
	return execFileSync(FLAMEAGENT, words, { cwd: folder, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

/**
 * A test whose body gets { page, folder, errors, t }: a fresh page and an empty folder. It fails if
 * the page logs an error or throws; a body that expects one takes it out of `errors`.
 * `options` go to Playwright's newContext().
 */
function browserTest(name, body, options = {}) {
	test(name, { skip: !CHROMIUM && "needs chromium" }, async (t) => {
		launching ??= chromium.launch({ executablePath: CHROMIUM });
		const context = await (await launching).newContext({ viewport: { width: 1200, height: 700 }, ...options });
		const folder = fs.mkdtempSync(path.join(os.tmpdir(), "flameagent-test-"));
		try {
			const page = await context.newPage();
			const errors = [];
			page.on("pageerror", (error) => errors.push(error.message));
			page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
			await body({ page, folder, errors, t });
			assert.deepEqual(errors, []);
		} finally {
			await context.close();
			fs.rmSync(folder, { recursive: true, force: true });
		}
	});
}

module.exports = { ROOT, FLAMEAGENT, browserTest, findProgram, flameagent };
