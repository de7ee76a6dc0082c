// Shared by the tests of the web pages: a server, and programs for it to profile.
"use strict";

const { execFileSync, spawn, spawnSync } = require("node:child_process");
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
 * Wraps the body of a browser test, which then also gets:
 * - serve(...words): starts a server on the folder's store, signs in, and returns its address;
 * - server(): the process that serve() started last;
 * - buildShifts() and startShifts(): the program in tests/workloads, in the folder.
 */
function withServers(body) {
	return async (given) => {
		const { page, folder } = given;
		const children = [];
		let server;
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
			server = start(FLAMEAGENT, [words[0], "--dir", "store", "--listen", "0", ...words.slice(1)], ["ignore", "ignore", "pipe"]);

			const url = await addressOf(server);
			// A server that is started again finds the page where it was.
			if (!page.url().startsWith(url))
				await page.goto(`${url}help?token=${fs.readFileSync(path.join(folder, "store/web/token"), "utf8").trim()}`);
			return url;
		};

		try {
			await body({ ...given, serve, server: () => server, buildShifts, startShifts });
		} finally {
			await page.close();
			for (const child of children.reverse()) if (child.kill("SIGCONT") && child.kill()) await once(child, "exit");
		}
	};
}

function webTest(name, body, options) {
	browserTest(name, withServers(body), options);
}

/** Why this host allows no sampling, or "". */
function samplingRefusal() {
	return spawnSync("/usr/bin/python3", ["-IS", `${ROOT}/tests/host/may_sample.py`], { encoding: "utf8" }).stdout.trim();
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const choose = (page, name) => page.getByRole("radio", { name, exact: true }).check();
const cells = (row) => row.locator("td").allTextContents();

async function add(page, url, name, data) {
	return (await (await page.request.post(`${url}api/profiles`, { params: { name }, data })).json()).id;
}

function drop(page, files) {
	return page.evaluate((list) => {
		const dataTransfer = new DataTransfer();

		list.forEach(([name, text], lastModified) => dataTransfer.items.add(new File([text], name, { lastModified })));
		document.getElementById("drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
	}, files);
}

const trail = (page) => page.locator(".fa-trail button").allTextContents();

/** What has the focus: its label, or else its text. */
function focused(page) {
	return page.evaluate(() => (document.activeElement === document.body ? "the body" : (document.activeElement.ariaLabel ?? document.activeElement.textContent)));
}

/** The label of the flame graph's first box of that name. */
function box(page, name) {
	return page.locator(".fa-picture text").getByText(name, { exact: true }).first();
}

/** Removes the browser's own complaint about a reply of that status, or with "net::" about none, from `errors`. */
function expectRefusal(errors, status) {
	errors.splice(0, errors.length, ...errors.filter((error) => !error.includes(status === "net::" ? status : `status of ${status}`)));
}

module.exports = { withServers, webTest, samplingRefusal, add, box, button, cells, choose, drop, expectRefusal, focused, trail };
