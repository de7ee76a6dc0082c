// Shared by the tests of the web pages: a server, and programs for it to profile.
"use strict";

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { FLAMEAGENT, ROOT, browserTest } = require("./browser.js");

/** Resolves with the address, once the server has printed it. */
function addressOf(server) {
	let log = "";

	return new Promise((resolve, reject) => {
		server.on("exit", () => reject(new Error(log)));
		server.stderr.on("data", (text) => {
			const found = (log += text).match(/serving (\S+) /);

			if (found) resolve(found[1]);
		});
	});
}

/**
 * A browser test whose body also gets:
 * - serve(...words): starts a server on the folder's store, signs in, and returns its address;
 * - buildShifts() and startShifts(): the program in tests/workloads, in the folder.
 */
function webTest(name, body, options) {
	browserTest(name, async (given) => {
		const { page, folder } = given;
		const children = [];
		const start = (program, words, stdio) => children[children.push(spawn(program, words, { cwd: folder, stdio })) - 1];
		const buildShifts = () => {
			fs.chmodSync(folder, 0o755);
			execFileSync("cc", ["-O2", "-o", "shifts", path.join(ROOT, "tests/workloads/shifts.c")], { cwd: folder });
		};
		const startShifts = () => {
			buildShifts();
			return start("./shifts", [], "ignore");
		};
		const serve = async (...words) => {
			const url = await addressOf(start(FLAMEAGENT, [...words, "--dir", "store", "--listen", "0"], ["ignore", "ignore", "pipe"]));

			await page.goto(`${url}help?token=${fs.readFileSync(path.join(folder, "store/web/token"), "utf8").trim()}`);
			return url;
		};

		try {
			await body({ ...given, serve, buildShifts, startShifts });
		} finally {
			await page.close();
			for (const child of children.reverse()) if (child.kill()) await once(child, "exit");
		}
	}, options);
}

/** The label of the flame graph's first box of that name. */
function box(page, name) {
	return page.locator(".fa-picture text").getByText(name, { exact: true }).first();
}

/** Removes the browser's own complaint about a reply of that status from `errors`. */
function expectRefusal(errors, status) {
	errors.splice(0, errors.length, ...errors.filter((error) => !error.includes(`status of ${status}`)));
}

module.exports = { webTest, box, expectRefusal };
