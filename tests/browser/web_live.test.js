// The pages that show running programs: capture and timeline. They sample for real, so they need root.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { test } = require("node:test");
const { webTest, box, button, choose, expectRefusal, focused, samplingRefusal, trail } = require("./web.js");

const refusal = samplingRefusal();
const rootTest = refusal ? (name) => test(name, { skip: refusal }) : webTest;

// These pages list the host's processes and functions, which may contain any short name.
const field = (page, name) => page.getByRole("spinbutton", { name, exact: true });

async function columnCount(page, url) {
	return (await (await page.request.get(`${url}api/timeline`)).json()).columns.length;
}

async function awaitColumns(page, url, count) {
	for (const deadline = Date.now() + 60000; (await columnCount(page, url)) < count; await page.waitForTimeout(100))
		assert.ok(Date.now() < deadline, `the timeline never had ${count} columns`);
}

async function drag(page, from, to) {
	await page.evaluate(() => scrollTo(0, 0));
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
	await field(page, "Seconds").fill("1");
	await field(page, "Rate (Hz)").fill("997");
	await page.keyboard.press("Enter");
	await box(page, "day_shift").waitFor();
	assert.equal(await page.locator("h1").first().textContent(), `shifts (pid ${pid})`);
});

rootTest("a program's capture outlasts a reload, another page and a lost poll, and can be cancelled", async ({ page, errors, serve, buildShifts }) => {
	const start = async (seconds) => {
		await choose(page, "A new program");
		await page.getByLabel("Program and arguments").fill(`shifts "two words" x'y'`);
		await field(page, "Seconds").fill(seconds);
		await page.getByText("Start capture").click();
	};

	buildShifts();
	await page.goto(`${await serve("serve", "--run-root", ".")}capture`);
	await start("600");
	await page.getByText(/of 600 s · \d+ samples/).waitFor();
	await page.reload();
	await page.getByText("Capturing shifts two words xy").waitFor();
	await page.getByRole("navigation").getByText("Help").click();
	await page.getByTitle("A capture is under way").click();
	await page.getByText("Capturing shifts").waitFor();
	await page.route("**/api/captures", (route) => route.abort(), { times: 1 });
	await page.waitForEvent("requestfailed");
	await page.waitForResponse("**/api/captures");
	expectRefusal(errors, "net::");
	await button(page, "Cancel").press("Enter");
	await page.getByText("Capturing shifts").waitFor({ state: "detached" });
	assert.equal(await focused(page), "Start capture");
	await choose(page, "Off-CPU");
	await start("0.5");
	await box(page, "nap").waitFor();
	await page.getByRole("navigation").getByText("History").click();
	await page.locator("#entries tr").first().waitFor();
	assert.equal(await page.locator("#entries tr").count(), 1);
});

rootTest("a program that crashes shows the end of its standard error", async ({ page, folder, serve }) => {
	const script = (name, lines) => fs.writeFileSync(`${folder}/${name}`, `#!/bin/sh\n${lines}\n`, { mode: 0o755 });
	const start = async (command, rate) => {
		await choose(page, "A new program");
		await page.getByLabel("Program and arguments").fill(command);
		await field(page, "Rate (Hz)").fill(rate);
		await field(page, "Seconds").fill("60");
		await page.keyboard.press("Enter");
	};

	fs.chmodSync(folder, 0o755);
	script("early", "echo 'no <b>config</b> for --focus' >/dev/stderr; exit 3");
	script("late", "seq 1000000 >&2; echo 'out of luck' >&2; kill -KILL $$");
	const url = await serve("serve", "--run-root", ".");
	await page.goto(`${url}capture`);
	// Too brief for a sample at this rate, nearly always. With one, the profile's page says the same.
	await start("early", "1");
	await page.locator("pre").getByText("no <b>config</b> for --focus", { exact: true }).waitFor();
	await page.reload();
	await page.getByText("with status 3").waitFor();

	await page.goto(`${url}capture`);
	await start("late", "997");
	await page.locator("#warnings").getByText("status 137 (Killed)").waitFor();
	assert.match(await page.locator("#warnings pre").textContent(), /^999\d{3}\n[\d\n]{1900,2048}1000000\nout of luck$/);
});

rootTest("a live graph follows while it is used, and its address keeps to the function", async ({ page, serve, startShifts }) => {
	const shifts = startShifts();
	const url = await serve("daemon", "--pid", String(shifts.pid), "--interval", "1s", "-F", "997");
	const live = (pressed) => page.getByRole("button", { name: "Live", exact: true, pressed });
	const nextInterval = async (part) => {
		const before = await page.locator(part).textContent();

		while ((await page.locator(part).textContent()) === before) await page.clock.runFor(3000).then(() => page.waitForTimeout(200));
	};

	shifts.kill("SIGUSR1");
	await page.clock.install();
	await awaitColumns(page, url, 2);
	await page.goto(`${url}?zoom=3`);
	await box(page, "night_shift").waitFor();
	assert.deepEqual(await trail(page), ["all"]);
	await page.locator(".chart .drawn").waitFor();
	await page.getByText(/^The graph shows \d+ \w+ [\d:]+ – /).waitFor();
	await box(page, "night_shift").click({ force: true });

	// Its functions come first, and so give night_shift another number.
	shifts.kill("SIGUSR2");
	await page.keyboard.type("/nigh");
	await page.evaluate(() => scrollTo(0, 40));
	for (let count = 0; count < 2; count++) await nextInterval(".fa-caption");
	await page.keyboard.type("t2");
	assert.equal(await page.locator(".fa-finder input").inputValue(), "night2");
	assert.equal(await page.evaluate(() => scrollY), 40);
	assert.equal((await trail(page)).at(-1), "night_shift");
	await live(true).waitFor();
	await page.reload();
	await box(page, "night_shift").waitFor();
	assert.equal((await trail(page)).at(-1), "night_shift");
	await page.goBack();
	await box(page, "day_shift").waitFor();

	// The chart and the graph tell the same time, which in Kolkata is half an hour from any in UTC.
	const [, start] = (await page.locator("#selection").textContent()).match(/ (\d\d:\d\d)[:\d]* –/);
	const [, drawn] = (await page.locator(".fa-caption").textContent()).match(/\d{4}, (\d\d:\d\d):\d\d/);
	assert.ok([0, 1, 1439].includes(Math.abs(new Date(`2020-01-01T${start}Z`) - new Date(`2020-01-01T${drawn}Z`)) / 60000), `${start} ${drawn}`);
	await page.getByText("times in GMT+5:30").waitFor();

	await choose(page, "Top");
	await button(page, "Total").click();
	await button(page, "main").focus();
	await nextInterval("tbody");
	assert.equal(await focused(page), "main");
	assert.equal(await page.locator("[aria-sort]").textContent(), "Total");

	await drag(page, 0.5, 0.5);
	await page.locator(".chip").press("Enter");
	assert.match(await focused(page), /^Time chart/);
	await drag(page, 0.5, 0.5);
	await live(false).click();
	await live(true).waitFor();
	assert.equal(await page.locator(".chip").count(), 0);

	const steps = await page.evaluate(() => history.length);
	await page.getByLabel("Show the time until").focus();
	await page.keyboard.type("01022020");
	assert.doesNotMatch(page.url(), /until/);
	await page.keyboard.press("Enter");
	await page.locator("#no-interval").waitFor();
	assert.equal(await page.evaluate(() => history.length), steps + 1);
}, { timezoneId: "Asia/Kolkata", viewport: { width: 1200, height: 500 } });

rootTest("the timeline follows the daemon, and draws one range, two, and waits", async ({ page, serve, startShifts }) => {
	const shifts = startShifts();
	const url = await serve("daemon", "--pid", String(shifts.pid), "--interval", "1s", "-F", "997", "--off-cpu");

	await awaitColumns(page, url, 3);
	await page.goto(url);
	await box(page, "day_shift").waitFor();
	shifts.kill("SIGUSR1");
	await awaitColumns(page, url, (await columnCount(page, url)) + 2);
	await box(page, "night_shift").waitFor();

	await button(page, "Live").click();
	await page.getByRole("button", { name: "Live", exact: true, pressed: false }).waitFor();
	await page.goBack();
	await page.getByRole("button", { name: "Live", exact: true, pressed: true }).waitFor();
	await drag(page, 0.01, 0.12);
	await box(page, "night_shift").waitFor({ state: "detached" });
	await box(page, "day_shift").waitFor();

	for (const key of ["End", "Enter"]) await page.locator("#chart").press(key);
	await choose(page, "Changes");
	assert.equal(await page.getByLabel("Compare by").inputValue(), "rate");
	await page.getByText(/^Total .* per second/).waitFor();
	await page.locator("tr:has(.grew)", { hasText: "night_shift" }).waitFor();
	await page.locator("tr:has(.shrank)", { hasText: "day_shift" }).waitFor();

	await page.locator("#chart").press("Escape");
	await choose(page, "Flame");
	await page.getByRole("button", { name: "shifts" }).first().click();
	assert.equal(await page.getByLabel("Only this label").inputValue(), "process=shifts");
	await choose(page, "Off-CPU");
	await box(page, "nap").waitFor();
	await page.getByText("Threads waiting, by process").waitFor();
	await box(page, "nap").hover({ force: true });
	assert.match(await page.locator(".fa-caption").textContent(), /^[\d.]+ m?s off CPU/);
	assert.match(await page.locator(".fa-figures").textContent(), /^total [\d.]+ m?s,/);
	await choose(page, "Unit");
	await page.getByText("Threads waiting, by unit").waitFor();

	await choose(page, "CPU");
	await page.getByLabel("Show the time until").fill("2020-01-01T12:00");
	await page.locator("#no-interval").waitFor();
	await page.goBack();
	await page.locator("#chart").waitFor();
});

rootTest("the timeline and the capture form give wall time with wakers", async ({ page, serve, startShifts }) => {
	const shifts = startShifts();
	const url = await serve("daemon", "--pid", String(shifts.pid), "--interval", "1s", "--wall", "--wakers");

	await awaitColumns(page, url, 1);
	await page.goto(url);
	await choose(page, "Wall");
	await page.getByText("Threads, by process").waitFor();
	await box(page, "[timer]").waitFor();
	assert.match(await page.locator(".fa-caption").textContent(), /^[\d.]+ m?s of wall time/);
	await button(page, "Filters").click();
	const filtered = page.waitForResponse((response) => response.url().includes("no-idle=1") && response.ok());
	await page.getByLabel("Idle threads").selectOption("left out");
	await filtered;
	await choose(page, "Off-CPU");
	await page.locator("#no-waits").waitFor();

	await page.getByRole("link", { name: "Capture", exact: true }).click();
	await page.getByRole("cell", { name: String(shifts.pid), exact: true }).click();
	await choose(page, "Wall");
	await page.getByRole("checkbox", { name: "Wakers" }).check();
	await field(page, "Seconds").fill("0.5");
	await button(page, "Start capture").click();
	await box(page, "[timer]").waitFor();
	await box(page, "[blocked]").waitFor();
});
