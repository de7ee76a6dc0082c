// The list of uploads and captures.
import { withQuery } from "./address.js";
import { listHistory, profilePath, request, requestJson } from "./api.js";
import { byId, make, setText, show, showError } from "./dom.js";
import { formatAmount, formatDate } from "./format.js";
import { downloadLinks } from "./viewer.js";

/** @typedef {import("./api.js").Entry} Entry */

const filter = byId("filter", HTMLInputElement);

/** @type {Entry[]} */
let entries = [];

/**
 * @param {string} id of a dialog
 * @returns {Promise<boolean>} whether it was confirmed
 */
function ask(id) {
	const dialog = byId(id, HTMLDialogElement);

	dialog.returnValue = "";
	dialog.showModal();
	return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @param {Entry} entry */
async function rename(entry) {
	const name = byId("new-name", HTMLInputElement);

	name.value = entry.name;
	name.select();
	if (!(await ask("rename"))) return;
	await requestJson(profilePath(entry.id), "PATCH", { name: name.value });
	await load();
	document.getElementById(entry.id)?.focus();
}

/** @param {Entry} entry */
async function remove(entry) {
	setText("delete-name", entry.name);
	if (!(await ask("delete"))) return;
	await request(profilePath(entry.id), { method: "DELETE" });
	await load();
}

/** @param {Entry} entry */
function actionsFor(entry) {
	const links = downloadLinks({ path: profilePath(entry.id), query: {}, isDiff: false }, {});

	return make(
		"div",
		{ className: "row" },
		make("details", { className: "menu" }, make("summary", { className: "button quiet" }, "Download"), make("div", {}, ...links)),
		make("button", { className: "quiet", onclick: () => rename(entry).catch(showError) }, "Rename"),
		make("button", { className: "quiet", onclick: () => remove(entry).catch(showError) }, "Delete"),
	);
}

/** @param {Entry} entry */
function rowFor(entry) {
	return make(
		"tr",
		{},
		make("td", { className: "name" }, make("a", { id: entry.id, href: withQuery("profile", { id: entry.id }) }, entry.name)),
		make("td", { className: "muted" }, formatDate(entry.date)),
		make("td", {}, make("span", { className: "tag" }, entry.source)),
		make("td", { className: entry.unit === "samples" ? "number of-samples" : "number", title: entry.summary }, formatAmount(entry.samples, entry.unit)),
		make("td", {}, actionsFor(entry)),
	);
}

function draw() {
	const matching = entries.filter((entry) => entry.name.toLowerCase().includes(filter.value.toLowerCase()));

	byId("entries", HTMLElement).replaceChildren(...matching.map(rowFor));
	show("no-match", !matching.length);
	show("filter", entries.length > 0);
	show("list", entries.length > 0);
	show("empty", !entries.length);
}

async function load() {
	entries = await listHistory();
	showError();
	draw();
}

for (const button of document.querySelectorAll("[data-closes]"))
	button.addEventListener("click", () => button.closest("dialog")?.close());
filter.addEventListener("input", draw);
load().catch(showError);
