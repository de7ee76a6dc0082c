// The main paths in Debian's Firefox. Playwright drives only its own build, so this uses WebDriver BiDi.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const timers = require("node:timers/promises");
const puppeteer = require("puppeteer-core");
const { findProgram, flameagent } = require("./browser.js");
const { samplingRefusal, withServers } = require("./web.js");

const FIREFOX = findProgram("firefox-esr");
const BEFORE = "main;parse;copy 600\nmain;render;copy 100\nmain;render 300\n";
const AFTER = "main;parse;copy 200\nmain;render;copy 100\nmain;render 700\n";

let launching;
after(async () => (await launching)?.close());

// page.setViewport() also turns the screen, which Firefox 140 cannot.
function resize(page, width, height) {
	return page.mainFrame().browsingContext.setViewport({ viewport: { width, height } });
}

function firefoxTest(name, body, refusal) {
	test(name, { skip: FIREFOX ? refusal || false : "needs firefox-esr" }, async () => {
		// With no name resolution, it cannot call home.
		launching ??= puppeteer.launch({ browser: "firefox", executablePath: FIREFOX, timeout: 120000, extraPrefsFirefox: { "network.dns.disabled": true } });
		const page = await (await launching).newPage();
		const folder = fs.mkdtempSync(path.join(os.tmpdir(), "flameagent-test-"));
		const errors = [];

		page.on("pageerror", (error) => errors.push(error.message));
		try {
			await resize(page, 1200, 800);
			await withServers(body)({ page, folder });
			assert.deepEqual(errors, []);
		} finally {
			fs.rmSync(folder, { recursive: true, force: true });
		}
	});
}

const box = (name) => `.fa-picture g[aria-label="${name}"] rect`;

// page.waitForFunction() calls Function() in the page, which our policy forbids in Firefox 140.
async function until(page, condition, ...args) {
	const deadline = Date.now() + 60000;

	// A page that is being left answers with an error.
	while (!(await page.evaluate(condition, ...args).catch(() => false))) {
		assert.ok(Date.now() < deadline, `never true: ${condition} of ${args}`);
		await timers.setTimeout(50);
	}
}

function expectShown(page, selector) {
	return until(page, (where) => document.querySelector(where).checkVisibility({ visibilityProperty: true }), selector);
}

async function click(page, selector) {
	await expectShown(page, selector);
	await page.click(selector);
}

function expectText(page, selector, text) {
	return until(page, (where, what) => document.querySelector(where).textContent.includes(what), selector, text);
}

function expectZoom(page, name) {
	return expectText(page, ".fa-trail button:last-child", name);
}

firefoxTest("a graph by itself zooms, searches, folds and fits a narrow window", async ({ page, folder }) => {
	fs.writeFileSync(`${folder}/deep.folded`, `main;${"even;odd;".repeat(500)}hot 6\nmain;cold 4\n`);
	flameagent(folder, "deep.folded", "-o", "graph.svg");
	await page.goto(`file://${folder}/graph.svg`);
	await click(page, ".fa-offer");
	await click(page, box("hot"));
	await page.reload();
	await expectZoom(page, "hot");
	await page.evaluate(() => history.back());
	await expectZoom(page, "all");

	await resize(page, 390, 700);
	await page.keyboard.type("/cold");
	await expectText(page, ".fa-status", "Matched 40.00%");
	await until(page, () => {
		const [trail, status, picture] = ["trail", "status", "picture"].map((part) => document.querySelector(`.fa-${part}`).getBoundingClientRect());

		return status.top >= trail.bottom && picture.right <= 390;
	});
});

firefoxTest("signing in, uploading, every view, comparing and renaming", async ({ page, folder, serve }) => {
	const url = await serve("serve");

	await page.browser().deleteCookie(...(await page.browser().cookies()));
	await page.goto(`${url}upload`);
	await page.type("[name=token]", `${fs.readFileSync(`${folder}/store/web/token`, "utf8").trim()} \n`);
	await expectText(page, "#limit", "1 GiB");
	[BEFORE, AFTER].forEach((text, n) => {
		fs.writeFileSync(`${folder}/${n}.folded`, text);
		fs.utimesSync(`${folder}/${n}.folded`, n + 1, n + 1);
	});
	await (await page.$("#files")).uploadFile(`${folder}/0.folded`, `${folder}/1.folded`);
	await click(page, box("render"));
	await expectZoom(page, "render");
	await page.keyboard.press("5");
	await expectText(page, ".functions .grew", "+40.0");

	await click(page, "nav a[href=history]");
	await click(page, "[data-key^=rename]");
	await page.keyboard.type("candidate\n");
	await expectText(page, "#entries .name", "candidate");
	assert.equal(await page.evaluate(() => document.activeElement.textContent), "Rename");
	await click(page, "#entries .name a");
	await click(page, box("parse"));
	await page.reload();
	await expectZoom(page, "parse");
	await page.evaluate(() => history.back());
	await expectZoom(page, "all");
	await page.type("[name=focus]", "parse\n");
	await expectText(page, ".fa-caption", "200 samples");
	await click(page, "[value=callgraph]");
	await expectText(page, ".call-graph", "parse");
	await click(page, "[value=top]");
	await click(page, ".functions .name button");
	await until(page, () => document.activeElement.matches(".fa-viewer"));
});

firefoxTest("the timeline follows and compares, and a process is captured", async ({ page, serve, startShifts }) => {
	const shifts = startShifts();
	const url = await serve("daemon", "--pid", String(shifts.pid), "--interval", "1s", "-F", "997");

	await page.goto(url);
	await expectShown(page, box("day_shift"));
	// The first interval may be too brief for any change to be beyond noise, so the second is compared.
	await until(page, async () => (await (await fetch("api/timeline")).json()).columns.length >= 2);
	await page.keyboard.type("/night");
	shifts.kill("SIGUSR1");
	await expectText(page, ".fa-status", "Matched");
	assert.equal(await page.evaluate(() => document.activeElement.value), "night");
	// The interval that first has night_shift may have too little of it to be beyond noise.
	const caption = await page.$eval(".fa-caption", (element) => element.textContent);
	await until(page, (old) => document.querySelector(".fa-caption").textContent !== old, caption);
	await page.focus("#chart");
	for (const key of ["Home", "ArrowRight", "Enter", "End", "Enter", "5"]) await page.keyboard.press(key);
	await expectText(page, "tr:has(.grew)", "night_shift");

	await page.goto(`${url}capture`);
	await page.type("#process-filter", String(shifts.pid));
	await expectText(page, "#processes", "shifts");
	await page.$eval("#seconds", (input) => (input.value = "1"));
	await click(page, "#start");
	await expectShown(page, box("night_shift"));
}, samplingRefusal());
