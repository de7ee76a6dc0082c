// The pages that show running programs: capture and timeline. They sample for real, so they need root.
"use strict";

const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const { test } = require("node:test");
const { ROOT } = require("./browser.js");
const { webTest, box } = require("./web.js");

const refusal = spawnSync("/usr/bin/python3", ["-IS", `${ROOT}/tests/host/may_sample.py`], { encoding: "utf8" }).stdout.trim();
const rootTest = refusal ? (name) => test(name, { skip: refusal }) : webTest;
const choose = (page, name) => page.getByRole("radio", { name, exact: true }).check();

async function columnCount(page, url) {
	return (await (await page.request.get(`${url}api/timeline`)).json()).columns.length;
}

async function awaitColumns(page, url, count) {
	for (const deadline = Date.now() + 60000; (await columnCount(page, url)) < count; await page.waitForTimeout(100))
		assert.ok(Date.now() < deadline, `the timeline never had ${count} columns`);
}

async function drag(page, from, to) {
	const { x, y, width } = await page.locator("#chart").boundingBox();

	await page.mouse.move(x + from * width, y + 50);
	await page.mouse.down();
	await page.mouse.move(x + to * width, y + 50);
	await page.mouse.up();
}

rootTest("a process is picked from the list and captured", async ({ page, serve, startShifts }) => {
	const { pid } = startShifts();

	await page.goto(`${await serve("serve")}capture`);
	await page.getByLabel("Filter the processes").fill(String(pid));
	await page.getByRole("radio", { name: "shifts", checked: true }).waitFor();
	await page.getByLabel("Seconds").fill("1");
	await page.getByLabel("Rate").fill("997");
	await page.keyboard.press("Enter");
	await box(page, "day_shift").waitFor();
	assert.equal(await page.locator("h1").first().textContent(), `shifts (pid ${pid})`);
});

rootTest("a program's capture shows progress, survives a reload and can be cancelled", async ({ page, serve, buildShifts }) => {
	const start = async (seconds) => {
		await choose(page, "A new program");
		await page.getByLabel("Program and arguments").fill(`shifts "two words" x'y'`);
		await page.getByLabel("Seconds").fill(seconds);
		await page.getByText("Start capture").click();
	};

	buildShifts();
	await page.goto(`${await serve("serve", "--run-root", ".")}capture`);
	await start("600");
	await page.getByText(/of 600 s · \d+ samples/).waitFor();
	await page.reload();
	await page.getByText("Capturing shifts two words xy").waitFor();
	await page.getByText("Cancel").click();
	await choose(page, "Off-CPU");
	await start("0.5");
	await box(page, "nap").waitFor();
	await page.getByRole("navigation").getByText("History").click();
	await page.locator("#entries tr").first().waitFor();
	assert.equal(await page.locator("#entries tr").count(), 1);
});

rootTest("the timeline follows the daemon, and draws one range, two, and waits", async ({ page, serve, startShifts }) => {
	const shifts = startShifts();
	const url = await serve("daemon", "--pid", String(shifts.pid), "--interval", "1s", "-F", "997", "--off-cpu");

	await awaitColumns(page, url, 3);
	await page.goto(url);
	await box(page, "day_shift").waitFor();
	shifts.kill("SIGUSR1");
	await awaitColumns(page, url, (await columnCount(page, url)) + 2);
	await box(page, "night_shift").waitFor();

	await page.getByRole("button", { name: "Live" }).click();
	await page.getByRole("button", { name: "Live", pressed: false }).waitFor();
	await page.goBack();
	await page.getByRole("button", { name: "Live", pressed: true }).waitFor();
	await drag(page, 0.01, 0.12);
	await box(page, "night_shift").waitFor({ state: "detached" });
	await box(page, "day_shift").waitFor();

	for (const key of ["End", "Enter"]) await page.locator("#chart").press(key);
	await choose(page, "Changes");
	await page.locator("tr:has(.grew)", { hasText: "night_shift" }).waitFor();
	await page.locator("tr:has(.shrank)", { hasText: "day_shift" }).waitFor();

	await page.locator("#chart").press("Escape");
	await choose(page, "Flame");
	await page.getByRole("button", { name: "shifts" }).first().click();
	assert.equal(await page.getByLabel("Only this label").inputValue(), "process=shifts");
	await choose(page, "Off-CPU");
	await box(page, "nap").waitFor();
	await page.getByText("Threads waiting, by process").waitFor();
	await choose(page, "Unit");
	await page.getByText("Threads waiting, by unit").waitFor();

	await choose(page, "CPU");
	await page.getByLabel("Show the time until").fill("2020-01-01T12:00");
	await page.locator("#no-interval").waitFor();
	await page.goBack();
	await page.locator("#chart").waitFor();
});
