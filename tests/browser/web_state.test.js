// What all pages share: the address as their state, the keyboard's focus, and how failures show.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { FLAMEAGENT, ROOT } = require("./browser.js");
const { webTest, add, box, button, cells, choose, drop, expectRefusal, focused, trail } = require("./web.js");

const STACKS = "main;Parse;copy 600\nmain;render;copy 100\nmain;render 300\n";

const names = async (page, url) => (await (await page.request.get(`${url}api/profiles`)).json()).map((entry) => entry.name);

function isInSight(locator) {
	return locator.evaluate((element) => {
		const { x, y, width, height } = element.getBoundingClientRect();

		return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
	});
}

webTest("the address holds the graph's zoom and switches, and Back undoes each", async ({ page, serve }) => {
	const url = await serve("serve");
	const start = `${url}profile?id=${await add(page, url, "x", "run_[j];glue;run_[j];hot_[j];copy 9\nrun_[j] 3\n")}`;
	const pressed = () => page.locator(".fa-switches [aria-pressed=true]").allTextContents();
	const download = async () => (await page.request.get(await page.getByText("Folded stacks").evaluate((link) => link.href))).text();

	await page.goto(start);
	await box(page, "hot").click({ force: true });
	await page.keyboard.type("mc");
	assert.deepEqual(await trail(page), ["all", "run", "hot"]);
	assert.equal(await download(), "run_[j] 3\nrun_[j];hot_[j] 9\n");

	await page.keyboard.type("fr");
	await page.reload();
	await box(page, "hot").waitFor();
	assert.deepEqual(await pressed(), ["Flip", "Reverse", "Fold", "Managed"]);
	assert.equal(await download(), "run_[j] 3\nrun_[j];hot_[j] 9\n");
	for (let step = 0; step < 4; step++) await page.goBack();
	assert.deepEqual([await pressed(), await trail(page)], [[], ["all", "run", "glue", "run", "hot"]]);
	await page.goBack();
	assert.deepEqual([page.url(), await trail(page)], [start, ["all"]]);

	// As the first release wrote it.
	await page.goto(`${start}&view=icicle&search=hot&zoom=2`);
	await page.getByText("Matched 75.00%").waitFor();
	assert.deepEqual(await trail(page), ["all", "run", "glue"]);

	await page.goto(`${url}profile?id=${await add(page, url, "native", "main 1\n")}&managed=1`);
	await box(page, "main").waitFor();
	assert.equal(await download(), "main 1\n");
});

webTest("the keyboard enlarges a call graph and keeps its place, and the filters speak like the page", async ({ page, errors, serve }) => {
	const url = await serve("serve");
	const wide = Array.from({ length: 12 }, (_, n) => `main;a_rather_long_name_${n} 100\n`).join("");
	const width = async () => (await page.locator(".call-graph").boundingBox()).width;
	const filter = async (label, text) => {
		await page.getByLabel(label).fill(text);
		await page.keyboard.press("Enter");
	};

	await page.goto(`${url}profile?id=${await add(page, url, "x", STACKS + wide)}&view=callgraph`);
	const fitted = await width();
	await button(page, "Enlarge").press("Enter");
	assert.ok((await width()) > 1.5 * fitted);
	await page.locator("#canvas").press("ArrowRight");
	await page.waitForFunction(() => document.getElementById("canvas").scrollLeft > 0);
	await page.keyboard.press("Enter");
	assert.equal(await width(), fitted);

	await page.keyboard.press("5");
	await button(page, "Total").press("Enter");
	assert.equal(await focused(page), "Total");
	await button(page, "copy").press("Enter");
	await box(page, "Parse").waitFor();
	assert.equal(await focused(page), "x");
	await button(page, "Flip").press("Enter");
	assert.equal(await focused(page), "Flip");

	await page.getByText("Download").press("Enter");
	for (const key of ["Tab", "Escape"]) await page.keyboard.press(key);
	assert.equal(await focused(page), "Download");

	await filter("Focus", "parse");
	await page.getByText(/^600 samples/).waitFor();
	assert.equal(await focused(page), "Focus");
	await filter("Focus", "Render");
	await page.getByText("“Focus” 'Render' leaves no samples").waitFor();
	await filter("Focus", "--hide");
	await page.getByText("“Focus” '--hide' leaves no samples").waitFor();
	expectRefusal(errors, 400);
}, { viewport: { width: 390, height: 700 } });

webTest("a server that hangs or stops is noticed, and the page carries on when it is back", async ({ page, errors, serve, server }) => {
	const url = await serve("serve");
	const notice = page.getByText("The server does not answer");

	await page.clock.install();
	await page.goto(`${url}profile?id=${await add(page, url, "x", STACKS)}`);
	await box(page, "main").waitFor();
	server().kill("SIGSTOP");
	await choose(page, "Top");
	while (await notice.isHidden()) await page.clock.runFor(3000).then(() => page.waitForTimeout(50));
	server().kill("SIGCONT");
	await page.locator(".functions").waitFor();
	await notice.waitFor({ state: "hidden" });

	server().kill();
	await once(server(), "exit");
	await choose(page, "Flame");
	await notice.waitFor();
	await serve("serve", "--listen", new URL(url).port);
	await box(page, "main").waitFor();
	await notice.waitFor({ state: "hidden" });
	expectRefusal(errors, "net::");
});

webTest("a cancelled upload is not stored, and each of several files is accounted for", async ({ page, errors, serve, server }) => {
	const url = await serve("serve");

	await page.goto(`${url}upload`);
	await page.getByText("up to 1 GiB").waitFor();
	// The kernel takes the whole file for the stopped server, so it is sent but not yet read.
	server().kill("SIGSTOP");
	await drop(page, [["regret.folded", STACKS]]);
	await page.getByText("Reading it…").waitFor();
	await button(page, "Cancel").press("Enter");
	await page.getByText("Not stored: regret.folded: cancelled").waitFor();
	assert.equal(await focused(page), "Choose a file");
	server().kill("SIGCONT");
	while (!/code="(400|201)"/.test(await (await page.request.get(`${url}metrics`)).text())) await page.waitForTimeout(50);
	assert.deepEqual(await names(page, url), []);

	await drop(page, [["a.folded", STACKS], ["letter.txt", "Dear reader,\n"], ["b.folded", STACKS]]);
	await page.getByRole("link", { name: "b.folded" }).waitFor();
	assert.match((await page.locator("#outcomes p").allTextContents()).join("\n"), /^Stored: a.folded\nNot stored: letter.txt: not a profile in any known format\nStored: b.folded$/);
	assert.deepEqual(await names(page, url), ["b.folded", "a.folded"]);
	expectRefusal(errors, 400);
});

webTest("a failure shows in its dialog or in sight, and the focus stays in the list", async ({ page, folder, errors, serve }) => {
	const url = await serve("serve");
	const ids = [];
	const last = (name) => button(page.locator("tbody tr").last(), name);

	for (let n = 0; n < 8; n++) ids.push(await add(page, url, `run ${n}`, STACKS));
	await page.goto(`${url}history`);
	await last("Rename").press("Enter");
	await page.getByLabel("Name", { exact: true }).fill("é".repeat(200));
	await page.keyboard.press("Enter");
	assert.ok(await isInSight(page.getByRole("alert").getByText("255")));
	await page.getByLabel("Name", { exact: true }).fill("baseline");
	await page.keyboard.press("Enter");
	await page.getByRole("link", { name: "baseline" }).waitFor();
	assert.equal(await focused(page), "Rename");

	await button(page.locator("tbody tr").nth(6), "Delete").press("Enter");
	await button(page.getByRole("dialog"), "Delete").press("Enter");
	await page.getByRole("link", { name: "run 1" }).waitFor({ state: "detached" });
	fs.rmSync(`${folder}/store/web/history/${ids[0]}.json`);
	await page.keyboard.press("Enter");
	await page.getByText("“baseline” will be gone").waitFor();
	await button(page.getByRole("dialog"), "Delete").press("Enter");
	assert.ok(await isInSight(page.getByRole("alert").getByText("the history has no profile")));

	await page.goto(`${url}capture`);
	await page.getByLabel("Filter the processes").fill(`no such process in ${folder}`);
	await button(page, "Start capture").click();
	assert.ok((await page.evaluate(() => scrollY)) > 0 && (await isInSight(page.getByText("Choose a process from the list."))));
	await button(page, "Dismiss").press("Enter");
	assert.notEqual(await focused(page), "the body");
	assert.equal(await page.getByText("Choose a process from the list.").count(), 0);
	for (const status of [400, 404]) expectRefusal(errors, status);
}, { viewport: { width: 390, height: 500 } });

webTest("Compare shows warnings, starts at overall shares, and leads from a red function to its change", async ({ page, errors, serve }) => {
	const url = await serve("serve");
	const before = await add(page, url, "before", `${"main;a;hot app.js:3:1 100\nmain;b 900\n".repeat(20)}no count here\n`);
	const after = await add(page, url, "after", "main;a;hot app.js:4:1 18000\nmain;b 18000\n");
	const hot = page.locator("tbody tr", { hasText: "hot" });

	await page.goto(`${url}compare?before=${before}&after=${after}&view=top`);
	await page.locator("#warnings").getByText(/^First: .*skipped/).waitFor();
	assert.equal(await page.getByLabel("Compare by").inputValue(), "overall");
	await page.getByLabel("Compare by").selectOption("count");
	await hot.getByText("2,000 → 18,000").first().waitFor();
	await page.getByLabel("Compare by").selectOption("rate");
	await page.locator("#view-error").getByText("cannot compare rates").waitFor();
	await page.getByLabel("Compare by").selectOption("share");
	await hot.getByRole("button").click();
	await box(page, "a").hover({ force: true });
	assert.match(await page.locator(".fa-figures").textContent(), /change \+40.00 points/);
	assert.doesNotMatch(await page.locator("#viewer").innerText(), /--/);
	await choose(page, "Changes");
	assert.deepEqual((await hot.waitFor(), await cells(hot)).slice(0, 2), ["+40.0", "10.0% → 50.0%"]);

	const doubled = await add(page, url, "doubled", "main;a;hot app.js:3:1 4000\nmain;b 36000\n");
	await page.goto(`${url}compare?before=${before}&after=${doubled}`);
	await page.getByText("shares hide that, and “Compare by” count shows it").waitFor();
	await choose(page, "Changes");
	await button(page, "Compare by count").click();
	await hot.getByText("2,000 → 4,000").first().waitFor();
	expectRefusal(errors, 400);
});

webTest("a process keeps its colour when its rank changes", async ({ page, errors, serve }) => {
	const url = await serve("serve");
	const colors = async (series) => {
		const columns = [{ from: 0, to: 60, covered: 60, spent: series.map(() => 1) }];

		await page.route("**/api/timeline?*", (route) => route.fulfill({ json: { from: 0, to: 60, series, columns } }), { times: 1 });
		await page.goto(`${url}timeline?until=60`);
		await page.locator("#legend button").first().waitFor();

		const legend = await page.$$eval("#legend .swatch", (all) => all.map((swatch) => getComputedStyle(swatch).backgroundColor));
		assert.deepEqual(await page.$$eval(".chart path[class^=series]", (all) => all.map((band) => getComputedStyle(band).fill)), legend);
		assert.equal(new Set(legend).size, series.length);
		return legend[series.indexOf("nginx")];
	};
	const strangers = (prefix) => Array.from({ length: 7 }, (_, n) => prefix + n);

	const first = await colors(["nginx", ...strangers("a"), null]);
	for (const prefix of "bc") assert.equal(await colors([...strangers(prefix), "nginx", null]), first);
	await page.locator("#view-error:not(:empty)").waitFor();
	expectRefusal(errors, 404);
});

webTest("the timeline says which times are aged", async ({ page, folder, serve }) => {
	const minute = path.join(ROOT, "tests/data/store/v1/2026-12-25/111956.pb.gz");
	execFileSync(path.join(path.dirname(FLAMEAGENT), "store_fill"), ["--max-size", "20K", "store", "@1769828400", "40", minute], { cwd: folder, stdio: "ignore" });

	const url = await serve("serve");
	await page.goto(`${url}timeline?until=1769830800`);
	await page.getByText(/^Aged to steps of 10 min for /).waitFor();
	await page.goto(`${url}timeline?until=1769830800&span=240`);
	await page.locator("#overview").waitFor();
	assert.equal(await page.locator("#resolution").isHidden(), true);
});
