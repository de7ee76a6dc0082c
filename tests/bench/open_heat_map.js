// usage: node open_heat_map.js PAGE REPEATS
// Prints the seconds that a heat map takes to open, and to answer a first and a second drag, as JSON.
"use strict";

const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** Runs in the page: the time from its navigation, or from the next release of the pointer, to a drawn frame. */
async function secondsUntilDrawn(afterRelease) {
	const start = afterRelease ? await new Promise((done) => addEventListener("pointerup", (event) => done(event.timeStamp), { once: true })) : 0;

	await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
	return (performance.now() - start) / 1000;
}

/** From one share of the map's width to another. */
async function drag(page, from, to) {
	const { x, y, width, height } = await page.locator(".fa-cells").boundingBox();
	const before = await page.locator(".fa-viewer .fa-caption").textContent();
	const answered = page.evaluate(secondsUntilDrawn, true);

	await page.mouse.move(x + from * width, y + height / 2);
	await page.mouse.down();
	await page.mouse.move(x + to * width, y + height / 3);
	// As long as a hand takes.
	await page.waitForTimeout(500);
	await page.mouse.up();

	const seconds = await answered;
	if ((await page.locator(".fa-viewer .fa-caption").textContent()) === before) throw new Error("the drag drew nothing");
	return seconds;
}

async function main([file, repeats]) {
	const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
	const browser = await chromium.launch({ executablePath });
	const seconds = { open: [], drag: [], diff: [] };
	try {
		// A browser goes on starting for a while after it answers, and takes a core for that.
		await (await browser.newPage()).waitForTimeout(3000);
		for (let round = 0; round < Number(repeats); round++) {
			const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
			await page.goto(pathToFileURL(file).href);
			seconds.open.push(await page.evaluate(secondsUntilDrawn, false));
			seconds.drag.push(await drag(page, 0.05, 0.45));
			seconds.diff.push(await drag(page, 0.55, 0.95));
			await page.close();
		}
	} finally {
		await browser.close();
	}
	console.log(JSON.stringify(seconds));
}

main(process.argv.slice(2));
