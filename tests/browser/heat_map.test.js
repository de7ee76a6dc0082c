// The heat map, as a file and on the web page, and the Timeline's chart of a search.
"use strict";

const assert = require("node:assert/strict");
const { execFile, execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { promisify } = require("node:util");
const { FLAMEAGENT, ROOT, browserTest, flameagent } = require("./browser.js");
const { webTest, add, box, button, choose, expectRefusal, samplingRefusal } = require("./web.js");

const refusal = samplingRefusal();
const rootTest = refusal ? (name) => test(name, { skip: refusal }) : webTest;
const shared = fs.mkdtempSync(path.join(os.tmpdir(), "flameagent-test-"));
const STALL = path.join(shared, "stall");

after(() => fs.rmSync(shared, { recursive: true }));
execFileSync("cc", ["-D_GNU_SOURCE", "-O2", "-pthread", "-o", STALL, path.join(ROOT, "tests/workloads/stall.c")]);

// Its workload is nearly idle, so it runs beside the other tests. With a small share of a CPU, a stall would not be hot.
const longCapture = refusal || promisify(execFile)(FLAMEAGENT, ["run", "-F", "997", "-o", "long.heatmap.html", "--", "nice", "-n-20", STALL, "30", "50", "17300", "60000"], { cwd: shared });

/** Ten seconds with a sample of `serve` every 10 ms, and from 4.2 s to 4.4 s one of `<collect>` every ms in another thread. */
function perfText() {
	const sample = (thread, ms, name) => `${thread} ${(100 + ms / 1000).toFixed(6)}: 1000000 cpu-clock:\n\t1 ${name} (/app)\n\t2 main (/app)\n\n`;
	const steady = Array.from({ length: 1000 }, (_, i) => sample("worker 7/8", 10 * i, "serve"));

	return [...steady, ...Array.from({ length: 200 }, (_, i) => sample("</div>gc 7/9", 4200 + i, "<collect>"))].join("");
}

async function open({ page, folder }, ...words) {
	fs.writeFileSync(path.join(folder, "in.txt"), perfText());
	flameagent(folder, "convert", "in.txt", "-o", "out.heatmap.html", ...words);
	await page.goto(`file://${folder}/out.heatmap.html`);
}

/** The colour of each cell, in the order of time. */
function cellColors(page) {
	return page.locator(".fa-cells canvas").evaluate((canvas) => {
		const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);

		return Array.from({ length: width * height }, (_, cell) => {
			const at = 4 * ((height - 1 - (cell % height)) * width + Math.floor(cell / height));
			return { isLit: data[at + 2] > 200, heat: Math.max(data[at + 3] - 60, 0) };
		});
	});
}

async function dragCells(page, first, last) {
	const canvas = page.locator(".fa-cells canvas");
	await canvas.scrollIntoViewIfNeeded();
	const { x, y, width, height } = await canvas.boundingBox();
	const [columns, rows] = await canvas.evaluate((each) => [each.width, each.height]);
	const moveTo = (cell) => page.mouse.move(x + ((Math.floor(cell / rows) + 0.5) * width) / columns, y + height - (((cell % rows) + 0.5) * height) / rows);

	await moveTo(first);
	await page.mouse.down();
	await moveTo(last);
	await page.mouse.up();
}

const caption = (page) => page.locator(".fa-viewer .fa-caption").textContent();
const chips = (page) => page.locator(".fa-choices button").allTextContents();

/** Drags over the hottest stretch, as one who does not know the cause, and checks what that shows. */
async function findStall(page, cellCount, [began, ended]) {
	const cells = await cellColors(page);
	const heats = cells.map((_, first) => cells.slice(first, first + cellCount).reduce((sum, { heat }) => sum + heat, 0));
	const first = heats.indexOf(Math.max(...heats));

	await dragCells(page, first, first + cellCount - 1);
	await box(page, "rebuild_index").waitFor();

	const [from, to] = decodeURIComponent(page.url()).match(/at=(\d+)-(\d+)/).slice(1).map(Number);
	assert.ok(from < ended && to > began, `${from} to ${to} misses ${began} to ${ended}`);
	await page.locator(".fa-viewer input").fill("rebuild_index");
	assert.ok(parseFloat((await page.locator(".fa-status").textContent()).replace("Matched ", "")) > 50);

	const origin = from - 20 * first;
	const lit = (await cellColors(page)).flatMap(({ isLit }, cell) => (isLit ? [origin + 20 * cell] : []));
	assert.ok(lit.length > 1 && lit[0] > began - 23 && lit.at(-1) < ended + 3, `${lit} lie outside ${began} to ${ended}`);
}

browserTest("a drag draws its range, a second their difference, and the address holds both", async (given) => {
	const { page } = given;

	await open(given);
	await dragCells(page, 210, 219);
	assert.equal(await caption(page), "220 samples in 200 ms");
	assert.deepEqual(await chips(page), ["4.2s..4.4s ×"]);
	await box(page, "<collect>").waitFor();

	await dragCells(page, 149, 50);
	await page.reload();
	assert.equal(await caption(page), "220 samples in 200 ms → 200 samples in 2 s");
	await button(page, "Swap").click();
	await box(page, "<collect>").hover();
	assert.match(await page.locator(".fa-tooltip").textContent(), /new$|newself/);
	await box(page, "serve").hover();
	assert.match(await page.locator(".fa-tooltip").textContent(), /\+0\.00 points/);

	await page.goBack();
	await page.goBack();
	assert.equal(await caption(page), "220 samples in 200 ms");
});

browserTest(
	"a search lights its cells, and the keyboard chooses ranges and lanes, in a narrow dark window",
	async (given) => {
		const { page } = given;
		const press = async (...keys) => {
			for (const key of keys) await page.keyboard.press(key);
		};

		await open(given);
		await press("/", "c", "o", "l");
		assert.deepEqual((await cellColors(page)).flatMap(({ isLit }, cell) => (isLit ? [cell] : [])), [210, 211, 212, 213, 214, 215, 216, 217, 218, 219]);

		await page.getByRole("application").focus();
		await press("Home", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowUp");
		assert.equal(await page.locator(".fa-readout").textContent(), "1s..2.04s · 104 samples · 0 samples matched");
		await press("Enter");
		assert.equal(await caption(page), "104 samples in 1.04 s");

		await press("Escape", "t");
		assert.deepEqual(await page.locator(".fa-row-labels div").allTextContents(), ["worker 8", "</div>gc 9"]);
		await press("ArrowDown", "Shift+End", "Enter");
		assert.equal(await caption(page), "200 samples in 10 s");
		await press("Escape", "Home", "Enter");
		assert.equal(await caption(page), "0 samples in 20 ms");
		assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
	},
	{ viewport: { width: 360, height: 640 }, colorScheme: "dark" },
);

browserTest("hours get coarser cells", async ({ page, folder }) => {
	const sample = (second) => `app 7/7 ${second}.000000: 1000000 cpu-clock:\n\t1 work (/app)\n\n`;

	fs.writeFileSync(path.join(folder, "in.txt"), Array.from({ length: 2160 }, (_, i) => sample(10 + 10 * i)).join(""));
	flameagent(folder, "convert", "in.txt", "-o", "out.heatmap.html");
	await page.goto(`file://${folder}/out.heatmap.html`);
	await dragCells(page, 60, 179);
	assert.equal(await caption(page), "12 samples in 2 min 0 s");
});

webTest("an upload has a heat map, or says that it has no times", async ({ page, serve, errors }) => {
	const url = await serve("serve");

	await page.goto(`${url}profile?id=${await add(page, url, "timed", perfText())}`);
	await choose(page, "Heat map");
	await dragCells(page, 210, 219);
	await page.reload();
	assert.equal(await caption(page), "220 samples in 200 ms");
	await choose(page, "Flame");
	await page.locator("#canvas > svg .fa-caption").getByText("1,200 samples").waitFor();

	await page.goto(`${url}profile?view=heat&id=${await add(page, url, "untimed", "main;work 3\n")}`);
	await page.getByRole("alert").getByText("no sample times").waitFor();
	expectRefusal(errors, 400);
});

rootTest("a stall of 200 ms is found in the daemon's store at 99 Hz, and the Timeline charts it", async ({ page, serve }) => {
	const service = spawn("nice", ["-n-20", STALL, "600", "200", "5000", "600000"]);

	try {
		const url = await serve("daemon", "--pid", String(service.pid), "--interval", "2s");
		const stall = String((await once(service.stdout, "data"))[0]).split(" ").map(Number);
		const timeline = async () => (await (await page.request.get(`${url}api/timeline`)).json()).columns;

		while (!((await timeline()).at(-1)?.from * 1000 > stall[1])) await page.waitForTimeout(100);
		await page.goto(`${url}timeline?view=heat`);
		await page.locator(".fa-cells").waitFor();
		await findStall(page, 10, stall);

		await page.goto(`${url}timeline?until=${Math.ceil((await timeline()).at(-1).to)}`);
		await box(page, "rebuild_index").click();
		await page.locator("#matches").getByText("rebuild_index").waitFor();
		await page.locator("#chart").focus();
		await page.keyboard.press("Home");
		const charted = [];
		for (const { from, to } of (await timeline()).filter((column) => column.from * 1000 < stall[1])) {
			const cores = Number(await page.locator(".tip .number").first().textContent());

			assert.ok(!cores || (to * 1000 > stall[0] && from * 1000 < stall[1]));
			charted.push(cores * (to - from));
			await page.keyboard.press("ArrowRight");
		}
		const seconds = charted.reduce((sum, each) => sum + each);
		assert.ok(seconds > 0.05 && seconds < 0.45, `${seconds} s`);
	} finally {
		service.kill();
	}
});

rootTest("a stall of 50 ms is found in a capture of 30 s at 997 Hz", async ({ page }) => {
	const { stdout } = await longCapture;

	await page.goto(`file://${shared}/long.heatmap.html`);
	await findStall(page, 4, stdout.split(" ").map(Number));
});
