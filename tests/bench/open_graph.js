// usage: node open_graph.js SVG REPEATS
// Prints the seconds that a flame graph takes to open and to zoom, as JSON.
"use strict";

const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** Runs in the page. */
async function measure() {
	const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
	await drawn();
	const open = performance.now();

	const boxes = () => [...document.querySelectorAll("g > rect:has(+ text)")];
	const rects = boxes();
	const width = (rect) => rect.getBoundingClientRect().width;
	const whole = Math.max(...rects.map(width));
	const box = rects.filter((rect) => width(rect) < 0.7 * whole).sort((a, b) => width(b) - width(a))[0];
	const name = box.nextElementSibling.textContent.replace(/[.…]+$/, "");
	box.scrollIntoView({ block: "nearest" });
	// As long as a hand takes. Until then Chromium is still setting up its new window, on both cores.
	await new Promise((done) => setTimeout(done, 500));

	const { x, y } = box.getBoundingClientRect();
	const clicked = performance.now();
	box.dispatchEvent(new MouseEvent("click", { bubbles: true, clientX: x + 5, clientY: y + 5 }));
	await drawn();
	const zoom = performance.now() - clicked;

	const fillsWidth = (rect) => rect.nextElementSibling.textContent.includes(name) && width(rect) > 0.95 * whole;
	if (!boxes().some(fillsWidth)) throw new Error(`${name} did not zoom`);
	return { open: open / 1000, zoom: zoom / 1000 };
}

async function main([graph, repeats]) {
	const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
	const browser = await chromium.launch({ executablePath });
	const seconds = { open: [], zoom: [] };
	try {
		// A browser goes on starting for a while after it answers, and takes a core for that.
		await (await browser.newPage()).waitForTimeout(3000);
		for (let round = 0; round < Number(repeats); round++) {
			const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
			await page.goto(pathToFileURL(graph).href);
			const { open, zoom } = await page.evaluate(measure);
			seconds.open.push(open);
			seconds.zoom.push(zoom);
			await page.close();
		}
	} finally {
		await browser.close();
	}
	console.log(JSON.stringify(seconds));
}

main(process.argv.slice(2));
