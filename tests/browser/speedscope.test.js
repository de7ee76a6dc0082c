// speedscope's own package opens what we write, and we read what it exports, which is evented.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { ROOT, browserTest, flameagent } = require("./browser");

const APP = require.resolve("speedscope/dist/release/index.html");

browserTest("speedscope opens our file, and its export has the same stacks", async ({ page, folder }) => {
	const folded = (file) => flameagent(folder, "convert", "-q", "--no-annotate", "-o", "-", file);
	const input = path.join(ROOT, "tests/data/text/node20.cpuprofile");
	flameagent(folder, "convert", "-q", "--title", "kiln", "-o", "ours.speedscope.json", input);

	await page.goto(`file://${APP}`);
	await page.setInputFiles("input[type=file]", path.join(folder, "ours.speedscope.json"));
	await page.waitForFunction(() => document.title.startsWith("kiln"));
	const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export").click()]);
	const exported = await download.path();

	assert.equal(JSON.parse(fs.readFileSync(exported, "utf8")).profiles[0].type, "evented");
	assert.match(folded(input), /;glaze /);
	assert.equal(folded(exported), folded(input));
});
