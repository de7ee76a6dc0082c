"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { browserTest, flameagent } = require("./browser");

const FLAME = path.join(__dirname, "../../render/flame");
const STACKS = `main;parse;lex 300000
main;parse;parse;lex 100000
main;parse 100000
main;draw;lex 200000
main;draw;paint 299999
main;draw;tiny;needle 1
`;

/** Returns the path of the graph. Two texts make a diff. */
function draw(folder, texts, ...options) {
	const files = [texts].flat().map((text, index) => {
		fs.writeFileSync(path.join(folder, `${index}.folded`), text);
		return `${index}.folded`;
	});
	flameagent(folder, ...files, "-o", "graph.svg", ...options);
	return path.join(folder, "graph.svg");
}

const box = (scope, name) => scope.locator(`.fa-picture g[aria-label=${JSON.stringify(name)}]`).first();
const bounds = (scope, name) => box(scope, name).locator("rect").boundingBox();
const text = (scope, part) => scope.locator(`.fa-${part}`).textContent();
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
const trail = (scope) => scope.locator(".fa-trail button").allTextContents();

/** Waits until the box has this share of the width. */
async function expectShare(scope, name, share) {
	let seen;
	for (const deadline = Date.now() + 20000; Date.now() < deadline; ) {
		seen = (await bounds(scope, name))?.width / (await scope.locator(".fa-picture").boundingBox()).width;
		if (Math.abs(seen - share) < 0.005) return;
	}
	assert.fail(`${name} has ${seen} of the width, not ${share}`);
}

browserTest("a click zooms, and the breadcrumb and Back lead out again", async ({ page, folder }) => {
	await page.goto(`file://${draw(folder, STACKS)}`);
	await expectShare(page, "paint", 0.3);
	await box(page, "draw").click();
	await expectShare(page, "paint", 0.6);
	assert.equal(await box(page, "parse").count(), 0);
	await box(page, "paint").click();
	assert.deepEqual(await trail(page), ["all", "main", "draw", "paint"]);
	await page.goBack();
	await expectShare(page, "paint", 0.6);
	await press(page, "all");
	await expectShare(page, "paint", 0.3);
});

browserTest("a box of wall time has the colour of the state that most of its time is in", async ({ page, folder }) => {
	const stacks = "a;work 10\na;work;[runnable] 30\nb;work 20\nc;work;[blocked];[woken by];peer;work 40\n";
	const hues = { a: "red", "[runnable]": "red", b: "orange", c: "blue", "[blocked]": "blue", peer: "green" };
	const hueOf = (fill) => {
		const [red, green, blue] = fill.match(/\w\w/g).map((digits) => parseInt(digits, 16));
		return blue > red && blue > green ? "blue" : green > red ? "green" : green > blue ? "orange" : "red";
	};
	const still = fs.readFileSync(draw(folder, stacks, "--no-script"), "utf8");

	await page.goto(`file://${draw(folder, stacks)}`);
	for (const [name, hue] of Object.entries(hues)) {
		const fill = await box(page, name).locator("rect").getAttribute("fill");
		assert.equal(hueOf(fill), hue, name);
		assert.ok(still.includes(fill), name);
	}
	assert.match(await text(page, "legend"), /running\D*30.*blocked\D*40.*runnable\D*30.*waker/);
});

browserTest("hovering gives total, self, module and source line", async ({ page, folder }) => {
	const sample = (...frames) => `app 1 1.000000: 1 cpu-clock:\n${frames.join("")}\n`;
	const frame = (name) => `\t1234 ${name} (/usr/bin/app)\n  ${name}.c:12\n`;
	await page.goto(`file://${draw(folder, sample(frame("main")) + sample(frame("f"), frame("main")).repeat(3))}`);
	await box(page, "main").hover();
	assert.deepEqual(await page.locator(".fa-facts span").allTextContents(), [
		...["total", "4 samples, 100.00%", "self", "1 sample, 25.00%"],
		...["module", "/usr/bin/app", "source", "main.c:12"],
	]);
});

browserTest("search counts nested matches once, and the URL keeps it with the zoom", async ({ page, folder }) => {
	await page.goto(`file://${draw(folder, STACKS)}`);
	await page.keyboard.type("/^(parse|lex)$");
	assert.equal(await text(page, "status"), "Matched 70.00% of all · 2 places");
	await box(page, "draw").click();
	await page.reload();
	assert.match(await text(page, "status"), /70.00% of all · 40.00% of the zoomed part/);
	assert.equal(await page.locator(".fa-match").count(), 1);

	for (const [button, share] of [["Next match", "1 of 2"], ["Next match", "2 of 2"], ["Previous match", "1 of 2"]]) {
		await press(page, button);
		assert.match(await text(page, "status"), new RegExp(share));
	}
	assert.deepEqual(await trail(page), ["all", "main", "parse"]);
	await page.getByRole("searchbox").fill("(");
	assert.match(await text(page, "status"), /Not a valid/);
});

browserTest("a frame too thin to draw is found, and appears on zoom", async ({ page, folder }) => {
	await page.goto(`file://${draw(folder, STACKS)}#zoom=nonsense`);
	assert.equal(await box(page, "needle").count(), 0);
	await page.keyboard.type("/NEEDLE");
	assert.equal(await text(page, "status"), "No match");
	await page.getByRole("searchbox").fill("needle");
	assert.match(await text(page, "status"), /Matched 0.0001%/);
	assert.equal(await page.locator(".fa-picture path").count(), 1);
	await page.keyboard.press("Enter");
	await expectShare(page, "needle", 1);
});

browserTest("flip hangs the graph, and reverse gives what --reverse does", async ({ page, folder }) => {
	const shapes = () => page.locator(".fa-picture .fa-boxes").evaluate((group) => group.outerHTML);
	await page.goto(`file://${draw(folder, STACKS)}`);
	assert.ok((await bounds(page, "main")).y > (await bounds(page, "draw")).y);
	await press(page, "Flip");
	assert.ok((await bounds(page, "main")).y < (await bounds(page, "draw")).y);
	await press(page, "Reverse");
	await expectShare(page, "lex", 0.6);

	const inBrowser = await shapes();
	await page.goto(`file://${draw(folder, STACKS, "--icicle", "--colors", "kind")}`);
	assert.equal(await shapes(), inBrowser);
});

browserTest("the address finds its box among other samples, or says that it is gone", async ({ page, folder }) => {
	const reopen = async (stacks) => {
		draw(folder, stacks);
		await page.reload();
		return trail(page);
	};
	await page.goto(`file://${draw(folder, STACKS)}`);
	await box(page, "lex").click();
	assert.deepEqual(await reopen(`${STACKS}main;aardvark;lex 900000\n`), ["all", "main", "draw", "lex"]);
	assert.deepEqual(await reopen("a;lex 1\nb;lex 2\n"), ["all", "b", "lex"]);
	assert.deepEqual(await reopen("a;b 1\n"), ["all"]);
	assert.equal(await text(page, "status"), "Not in this graph: lex");
});

browserTest("deep recursion offers to fold, and the switches give what the options do", async ({ page, folder }) => {
	const shapes = () => page.locator(".fa-picture .fa-boxes g").evaluateAll((all) => all.map((g) => `${g.ariaLabel} ${g.firstChild.outerHTML.replace(/fill="[^"]*"/, "")}`));
	let seed = 7;
	const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
	const frames = ["a_[j]", "b_[j]", "c_[j]", "native", "c_[j];inlined_[i]", "native;hidden_[i]", "call_[k]"];
	const mixed = Array.from({ length: 30 }, () => `run_[j];${Array.from({ length: 1 + random(9) }, () => frames[random(7)]).join(";")} ${1 + random(9)}\n`).join("");

	await page.goto(`file://${draw(folder, `main;${"even;odd;".repeat(500)}hot 9\n`)}`);
	assert.ok(await page.getByRole("button", { name: "Managed" }).isHidden());
	await press(page, "Fold recursion");
	await page.reload();
	await box(page, "hot").click();
	assert.deepEqual(await trail(page), ["all", "main", "even", "odd", "hot"]);

	for (const [keys, ...options] of [["c", "--fold-recursion"], ["cr", "--fold-recursion", "--reverse"], ["m", "--only=managed"], ["mcr", "--only=managed", "--fold-recursion", "--reverse"]]) {
		await page.goto(`file://${draw(folder, mixed)}`);
		assert.ok(await page.locator(".fa-offer").isHidden());
		await page.keyboard.type(keys);
		const inBrowser = await shapes();
		await page.goto(`file://${draw(folder, mixed, ...options)}`);
		assert.deepEqual(inBrowser, await shapes());
	}
});

browserTest("at 390 pixels nothing overprints or is cut off, and the focus shows", async ({ page, folder }) => {
	const place = (part) => page.locator(`.fa-${part}`).boundingBox();
	await page.goto(`file://${draw(folder, [STACKS, STACKS.replace("299999", "900000")])}`);
	await page.keyboard.press("Tab");
	assert.equal(await page.locator(".fa-viewer").evaluate((root) => getComputedStyle(root).outlineStyle), "solid");
	await page.keyboard.type("/paint");
	await page.keyboard.press("Enter");

	const [crumbs, status, figures, rows] = await Promise.all(["trail", "status", "details", "scroller"].map(place));
	assert.ok(status.y >= crumbs.y + crumbs.height);
	assert.ok(figures.y >= rows.y + rows.height && figures.y + figures.height <= 700);
	assert.match(await text(page, "figures"), /^before 299,999 samples.*900,000 samples$/);
	assert.deepEqual(await page.$$eval(".fa-viewer :is(div, button)", (all) => all.filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.textContent)), []);
}, { viewport: { width: 390, height: 700 } });

browserTest("the keyboard moves, zooms and resets", async ({ page, folder }) => {
	await page.goto(`file://${draw(folder, STACKS)}`);
	for (const key of ["ArrowUp", "ArrowUp", "ArrowUp", "ArrowRight", "Enter"]) await page.keyboard.press(key);
	assert.deepEqual(await trail(page), ["all", "main", "parse"]);
	await page.keyboard.press("Backspace");
	assert.deepEqual(await trail(page), ["all", "main"]);
	await page.keyboard.press("Escape");
	assert.deepEqual(await trail(page), ["all"]);
});

browserTest("it fits the window, and follows the colour scheme", async ({ page, folder }) => {
	const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
	await page.goto(`file://${draw(folder, STACKS)}`);
	await page.setViewportSize({ width: 500, height: 500 });
	await expectShare(page, "all", 1);
	assert.equal(Math.round((await page.locator(".fa-picture").boundingBox()).width), 476);

	const light = await background();
	await page.emulateMedia({ colorScheme: "dark" });
	assert.notEqual(await background(), light);
	await page.goto(`file://${draw(folder, STACKS, "--theme", "light")}`);
	assert.equal(await background(), light);
});

browserTest("65,536 rows open at the root, and search reaches the tip", async ({ page, folder }) => {
	const isInView = async (name) => {
		const { y } = await bounds(page, name);
		const view = await page.locator(".fa-scroller").boundingBox();
		return y >= view.y - 1 && y < view.y + view.height;
	};
	const stack = `main;${"same;".repeat(1000)}${"even;odd;".repeat(32267)}tip 1\n`;
	await page.goto(`file://${draw(folder, stack)}`);
	assert.ok(await isInView("main"));
	assert.equal(await box(page, "same ×1000").textContent(), "same ×1000");
	assert.ok((await page.locator("rect").count()) < 100);
	await page.locator(".fa-scroller").evaluate((scroller) => scroller.scrollTo(0, 5000));
	await page.keyboard.type("/tip");
	assert.equal(await page.locator(".fa-scroller").evaluate((scroller) => scroller.scrollTop), 5000);
	await page.keyboard.press("Enter");
	assert.ok(await isInView("tip"));
	await page.locator(".fa-scroller").evaluate((scroller) => scroller.scrollTo(0, 1e9));
	assert.ok(await isInView("main"));
});

browserTest("a diff of several runs, or of overall shares, keeps its still picture's shades", async ({ page, folder }) => {
	const runs = [0, 1, 2, 3, 4, 5].map((run) => {
		const count = (n) => 400 + (run > 2 ? 60 * n : 0) + (n % 2) * (run % 3) * (n % 4 === 1 ? 150 : -150);
		fs.writeFileSync(path.join(folder, `${run}`), Array.from({ length: 20 }, (_, n) => `main;f${n} ${count(n)}\n`).join(""));
		return `--${run > 2 ? "after" : "before"}=${run}`;
	});
	const graph = path.join(folder, "graph.svg");
	for (const compare of ["count", "overall"]) {
		flameagent(folder, "diff", ...runs, "--ignore", "f18", "--compare", compare, "-o", graph);
		const still = [...fs.readFileSync(graph, "utf8").matchAll(/^<g><title>.* fill="(#\w+)"/gm)].map((m) => m[1]);
		await page.goto(`file://${graph}`);
		assert.ok(new Set(still).size > 5);
		assert.deepEqual(await page.$$eval(".fa-boxes rect", (all) => all.map((r) => r.getAttribute("fill"))), still);
	}
});

browserTest("a diff is shaded as its still picture is, and gives both counts", async ({ page, folder }) => {
	const side = (count) => Array.from({ length: 30 }, (_, n) => `main;f${n} ${count(n)}\n`).join("");
	for (const options of [[], ["--no-normalize"]]) {
		const graph = draw(folder, [`${side(() => 100)}main;gone 90\n`, side((n) => 40 + 7 * n)], ...options);
		const still = [...fs.readFileSync(graph, "utf8").matchAll(/^<g><title>.* fill="(#\w+)"/gm)].map((m) => m[1]);
		await page.goto(`file://${graph}`);
		assert.ok(new Set(still).size > 5);
		assert.deepEqual(await page.$$eval(".fa-boxes rect", (all) => all.map((r) => r.getAttribute("fill"))), still);
	}
	await box(page, "gone").hover();
	assert.match(await text(page, "tooltip"), /before90 samples.*after0 samples.*vanished/);
});

browserTest("graphs inline in a page leave each other and the page alone", async ({ page, folder }) => {
	const names = ["</script><img src=x onerror=alert(1)>", "]]>", '"', "<!--", "&amp"];
	const first = fs.readFileSync(draw(folder, STACKS), "utf8");
	const second = fs.readFileSync(draw(folder, names.map((name) => `main;${name} 1\n`).join("")), "utf8");
	const globals = () => page.evaluate(() => Object.keys(window).length);
	const style = "<style>div { padding: 9px } button { display: none } svg { max-width: 100% }</style>";
	const file = path.join(folder, "page.html");

	fs.writeFileSync(file, "<input id=own>");
	await page.goto(`file://${file}`);
	const globalCount = await globals();
	fs.writeFileSync(file, `<!doctype html><meta charset=utf-8>${style}<input id=own><div id=a>${first}</div><div id=b></div>`);
	await page.goto(`file://${file}`);
	// JupyterLab inserts HTML so, and then runs a copy of each script.
	await page.locator("#b").evaluate((cell, html) => {
		cell.innerHTML = html;
		const script = cell.querySelector("script");
		script.replaceWith(Object.assign(document.createElement("script"), { textContent: script.textContent }));
	}, second);

	const [a, b] = [page.locator("#a"), page.locator("#b")];
	await box(a, "draw").click();
	await press(a, "Flip");
	await box(b, "]]>").hover();
	await page.locator("#own").pressSequentially("/fr");
	await expectShare(a, "paint", 0.6);
	assert.deepEqual(await trail(b), ["all"]);
	assert.deepEqual(
		await b.locator(".fa-boxes g").evaluateAll((all) => all.slice(2).map((g) => g.ariaLabel)),
		names.sort(),
	);
	assert.equal(await page.locator("#own").inputValue(), "/fr");
	assert.equal(await page.locator("img").count(), 0);
	assert.equal(page.url(), `file://${file}`);
	assert.equal(await globals(), globalCount);
});

browserTest(
	"without script, every label lies within its box",
	async ({ page, folder }) => {
		const names = ["WWWWWWWWWWWWWWWWWWWW", "std::map<int, long>::operator[]", "mmmmmm_0123456789", "OQDG_HANDLE_OOM"];
		const stacks = [9, 14, 20, 31].flatMap((count) => names.map((name) => `f${count};${name} ${count}\n`));
		await page.goto(`file://${draw(folder, stacks.join(""))}`);
		const labelled = await page.locator(".fa-still .fa-boxes g:has(text)").all();
		assert.ok(labelled.length > 15);
		for (const group of labelled) {
			const [rect, label] = [await group.locator("rect").boundingBox(), await group.locator("text").boundingBox()];
			assert.ok(label.x + label.width <= rect.x + rect.width, await group.textContent());
		}
	},
	{ javaScriptEnabled: false },
);

browserTest("every name and count of a large graph reaches its script", async ({ page, folder }) => {
	const parts = ["a", "ab", "std::vector<int>::", "é", "è", "窯", "😀", '"', "\\", "&", "x".repeat(70)];
	let seed = 1;
	const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
	const name = () => Array.from({ length: 1 + random(6) }, () => parts[random(parts.length)]).join("");
	const stacks = new Map([["huge", 2 ** 50 + 1]]);
	while (stacks.size < 60000) stacks.set(`${name()};${name()};${name()}`, 1 + random(2 ** random(20)));
	const lines = [...stacks].map(([stack, count]) => `${stack} ${count}`);

	const graph = draw(folder, `${lines.join("\n")}\n`);
	assert.match(fs.readFileSync(graph, "utf8"), /"nodes":"[^"]*<!---->|"names":\[[^\]]*<!---->/);
	await page.goto(`file://${graph}`);
	const sources = ["packing.js", "tree.js"].map((file) => fs.readFileSync(path.join(FLAME, file), "utf8"));
	const read = await page.evaluate(`${sources.join("")}
		const data = readGraphData(document.querySelector(".fa-data").textContent);
		const { symbol, parent, after } = decodeStacks(data);
		const stackOf = (id) => (parent[id] ? stackOf(parent[id]) + ";" : "") + data.names.of(symbol[id]);
		JSON.stringify({
			lines: [...after].flatMap((count, id) => (count ? [stackOf(id) + " " + count] : [])),
			names: data.names.packed.flatMap((_, index) => data.names.block(index)),
		})`);
	const { lines: found, names } = JSON.parse(read);
	assert.deepEqual(found.sort(), lines.sort());
	assert.deepEqual(names, [...names].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
});
