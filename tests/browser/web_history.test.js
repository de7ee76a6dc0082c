// The pages that work from the history: upload, profile, history and compare.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { webTest, add, box, button, cells, choose, drop, expectRefusal } = require("./web.js");

const BEFORE = "main;parse;copy 600\nmain;render;copy 100\nmain;render 300\n";
const AFTER = "main;parse;copy 200\nmain;render;copy 100\nmain;render 700\n";

webTest("a new server says what to do on every page, and loads nothing from elsewhere", async ({ page, serve }) => {
	const url = await serve("serve");
	const asked = [];

	await page.waitForURL(`${url}help`);
	page.on("request", (request) => asked.push(request.url()));
	for (const [link, words] of [
		["Timeline", "flameagent daemon --listen"],
		["History", "No profiles yet"],
		["Compare", "It takes two profiles"],
		["Upload", "up to 1 GiB"],
		["Help", "Differential graph"],
		["Capture", "A running process"],
	]) {
		await page.getByRole("navigation").getByText(link).click();
		await page.getByText(words).waitFor();
	}
	await choose(page, "A new program");
	await page.getByText("Starting programs is off").waitFor();
	assert.deepEqual(asked.filter((each) => !each.startsWith(url)), []);
});

webTest("an upload opens in every view, and its address brings the view back", async ({ page, serve }) => {
	await page.goto(`${await serve("serve")}upload`);
	await page.locator("#files").setInputFiles({ name: "before.folded", mimeType: "text/plain", buffer: Buffer.from(BEFORE) });
	const isAbove = async (one, other) => (await box(page, one).boundingBox()).y < (await box(page, other).boundingBox()).y;
	const view = async (key) => {
		await Promise.all([page.waitForResponse(/api\/profiles/), page.keyboard.press(key)]);
		await page.locator("#canvas[aria-busy=false]").waitFor();
	};

	assert.ok(await isAbove("copy", "main"));
	await view("2");
	assert.ok(await isAbove("main", "copy"));
	await view("3");
	assert.ok(await isAbove("copy", "main") && await isAbove("all", "copy"));
	await view("4");
	await page.locator("#search").fill("pars");
	assert.equal(await page.locator(".node:not(.unmatched)").count(), 1);
	await choose(page, "Top");
	await page.locator(".functions").waitFor();
	await page.locator("#search").fill("");
	assert.deepEqual(await cells(page.locator("tbody tr").first()), ["70.0%", "700", "70.0%", "700", "copy"]);

	await button(page, "copy").click();
	await page.getByText(/^700 /).waitFor();
	await page.goBack();
	await choose(page, "Flame");
	await page.getByLabel("Focus").fill("render");
	await page.keyboard.press("Enter");
	await page.getByText(/^400 /).waitFor();
	await box(page, "render").click({ force: true });
	await page.keyboard.press("/");
	await page.keyboard.type("copy");
	await page.reload();
	await page.getByText("Matched 25.00% of all").waitFor();
	assert.equal(await page.locator(".fa-trail button").last().textContent(), "render");
});

webTest("bad input is explained in the page", async ({ page, errors, serve }) => {
	const url = await serve("serve", "--max-upload", "1K");

	await page.goto(`${url}upload`, { waitUntil: "networkidle" });
	await drop(page, [["letter.txt", "Dear reader,\n"]]);
	await page.getByText("letter.txt: not a profile in any known format").waitFor();
	await drop(page, [["large.folded", BEFORE.repeat(100)]]);
	await page.getByText("large.folded is larger than 1 KiB").waitFor();
	await page.goto(`${url}profile?id=${await add(page, url, "x", BEFORE)}&focus=(`);
	await page.getByText("bad regular expression").waitFor();
	await page.getByLabel("Focus").fill("");
	await box(page, "main").waitFor();
	await page.goto(`${url}profile?id=0123456789abcdef`);
	await page.getByText("the history has no profile").waitFor();
	expectRefusal(errors, 400);
	expectRefusal(errors, 404);
});

webTest("two dropped files are compared, and can be swapped", async ({ page, serve }) => {
	await page.goto(`${await serve("serve")}upload`, { waitUntil: "networkidle" });
	await drop(page, [["before.folded", BEFORE], ["after.folded", AFTER]]);
	await box(page, "render").waitFor();
	await choose(page, "Changes");

	const render = page.locator("tbody tr", { hasText: "render" });
	assert.deepEqual((await render.waitFor(), await cells(render)).slice(0, 2), ["+40.0", "30.0% → 70.0%"]);
	await button(page, "⇄ Swap").click();
	await render.getByText("−40.0").first().waitFor();
});

webTest("the history downloads, renames and deletes", async ({ page, serve }) => {
	const url = await serve("serve");

	await add(page, url, "before.folded", BEFORE);
	await page.goto(`${url}history`);
	await page.getByText("Download").click();
	const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Folded stacks").click()]);
	assert.deepEqual(fs.readFileSync(await download.path(), "utf8").split("\n").sort(), BEFORE.split("\n").sort());

	await button(page.locator("tbody"), "Rename").click();
	await page.keyboard.type("baseline");
	await page.keyboard.press("Enter");
	await page.getByRole("link", { name: "baseline" }).waitFor();
	await button(page.locator("tbody"), "Delete").click();
	await page.keyboard.press("Escape");
	await page.reload();
	await button(page.locator("tbody"), "Delete").click();
	await button(page.getByRole("dialog"), "Delete").click();
	await page.getByText("No profiles yet").waitFor();
});

webTest("names stay text in every view, and a graph works when opened by itself", async ({ page, serve }) => {
	const url = await serve("serve");
	const name = '</script></style><style>]]><img src=x>"{{assets}}';
	const id = await add(page, url, name, `main;${name} 5\n`);

	await add(page, url, "other", BEFORE);
	for (const view of ["flame", "callgraph", "top"]) {
		await page.goto(`${url}profile?id=${id}&view=${view}`);
		await page.locator("#canvas").getByText("img src=x").filter({ visible: true }).first().waitFor();
		assert.equal(await page.locator("h1").first().textContent(), name);
		assert.equal(await page.locator("main img").count(), 0);
	}
	await page.goto(`${url}history`);
	await page.getByRole("link", { name }).waitFor();
	await page.goto(`${url}api/profiles/${id}.svg`);
	await page.getByLabel("Search").fill("img");
	await page.getByText("Matched 100.00%").waitFor();
	assert.equal(await page.evaluate(() => origin), "null");
});

webTest("a shared link asks for the token, and then leads to its view", async ({ page, folder, errors, serve }) => {
	const url = await serve("serve");
	const link = `${url}profile?id=${await add(page, url, "x", BEFORE)}&view=top`;
	const token = fs.readFileSync(`${folder}/store/web/token`, "utf8").trim();
	const signIn = async (token) => {
		await page.getByLabel("Token").fill(token);
		await page.keyboard.press("Enter");
	};

	// From another site, the strict cookie is not sent at first.
	await page.goto(`data:text/html,<a href="${link}">chat</a>`);
	await page.getByText("chat").click();
	await page.locator(".functions").waitFor();

	await page.context().clearCookies();
	await page.goto(link);
	await signIn("wrong");
	await page.getByText("not the right one").waitFor();
	assert.equal(page.url(), link);
	await signIn(` ${token} `);
	await page.locator(".functions").waitFor();
	assert.equal(page.url(), link);

	await page.context().clearCookies();
	await page.goto(`${link}&token=wrong`);
	await page.getByText("not the right one").waitFor();
	assert.equal(page.url(), link);
	await page.goto(`${link}&token=${token}%20`, { waitUntil: "commit" });
	await page.locator(".functions").waitFor();
	assert.equal(page.url(), link);
	expectRefusal(errors, 401);
});

webTest("every page fits a narrow screen, and the theme is remembered", async ({ page, serve }) => {
	const url = await serve("serve");
	const id = await add(page, url, `${"long_".repeat(30)}.folded`, BEFORE);
	const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
	const dark = await background();

	await add(page, url, "after.folded", AFTER);
	await page.getByLabel("Switch between light and dark").click();
	for (const [address, last] of [
		["timeline", "#no-store"],
		["capture", "#processes tr"],
		["upload", "#limit"],
		["history", "#entries tr"],
		["compare", ".fa-picture"],
		["help", "#diff"],
		[`profile?id=${id}&view=top&hide=x`, ".functions"],
	]) {
		await page.goto(url + address);
		await page.locator(last).first().waitFor();
		assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, address);
		assert.notEqual(await background(), dark);
	}
	await page.goto(`${url}compare?view=top`);
	assert.ok((await page.locator(".functions .name").first().boundingBox()).width > 160);
}, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });

webTest("cut and unnamed samples get a notice in every view, and whole ones none", async ({ page, serve }) => {
	const url = await serve("serve");
	const whole = await add(page, url, "whole", BEFORE);
	const stripped = await add(page, url, "stripped", "main;[<b>.so] 810\nmain;parse 190\n");
	const notice = page.locator("#gaps");

	await page.goto(`${url}profile?id=${stripped}`);
	await notice.getByText("81.0% of the samples are unnamed.").waitFor();
	assert.match(await notice.textContent(), /No symbols were found for <b>\.so\./);
	await choose(page, "Top");
	await page.locator(".functions").waitFor();
	assert.ok(await notice.isVisible());

	await page.goto(`${url}compare?before=${stripped}&after=${whole}`);
	await notice.getByText("First: 81.0%").waitFor();
	assert.equal(await notice.locator("div").count(), 1);
});

webTest("the pasted name of a function with no symbol focuses on it alone", async ({ page, serve }) => {
	const url = await serve("serve");

	await page.goto(`${url}profile?id=${await add(page, url, "stripped", "main;[db+0x1a0] 5\nmain;[db+0x2b0] 5\n")}`);
	await box(page, "[db+0x2b0]").waitFor();
	await page.getByLabel("Focus").fill("[db+0x1a0]");
	await page.keyboard.press("Enter");
	await box(page, "[db+0x2b0]").waitFor({ state: "detached" });
	await box(page, "[db+0x1a0]").waitFor();
});
