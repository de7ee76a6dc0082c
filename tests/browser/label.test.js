// tests/unit/label_test.c puts the same table to the labels that are drawn without script.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { ROOT, browserTest } = require("./browser");

browserTest("each name is shortened as the table says", async ({ page }) => {
	const table = fs.readFileSync(path.join(ROOT, "tests/data/labels.tsv"), "utf8");
	const rows = table.trim().split("\n").slice(1);
	assert.ok(rows.length);

	await page.addScriptTag({ path: path.join(ROOT, "render/flame/label.js") });
	const got = await page.evaluate((all) => {
		/* global Labeller */
		const labeller = new Labeller(12, "monospace");
		const width = (text) => [...text].reduce((sum, character) => sum + labeller.measure(character), 0.01);
		return all.map((row) => {
			const [name, ...labels] = row.split("\t");
			return [name, ...labels.map((label) => labeller.fit(name, "", width(label)))].join("\t");
		});
	}, rows);
	assert.deepEqual(got, rows);
});
