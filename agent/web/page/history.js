// The list of uploads and captures.
import { withQuery } from "./common/address.js";
import { listHistory, profilePath, request, requestJson } from "./common/api.js";
import { byId, keyed, make, setText, show } from "./common/dom.js";
import { attempt, clearError } from "./common/errors.js";
import { formatAmount, formatDate } from "./common/format.js";
import { inPageUnits } from "./common/words.js";
import { downloadLinks } from "./viewer/viewer.js";

/** @typedef {import("./common/api.js").Entry} Entry */

const filter = byId("filter", HTMLInputElement);

/** @type {Entry[]} */
let entries = [];

/**
 * The dialog stays open until the server has agreed, and shows why if it has not.
 * @param {string} id of a dialog
 * @param {() => Promise<unknown>} action
 */
function ask(id, action) {
	const dialog = byId(id, HTMLDialogElement);
	let isBusy = false;

	dialog.onsubmit = async (event) => {
		event.preventDefault();
		if (isBusy) return;
		isBusy = true;
		await attempt(async () => {
			await action();
			dialog.close();
			await load();
		});
		isBusy = false;
	};
	clearError();
	dialog.showModal();
}

/** @param {Entry} entry */
function rename(entry) {
	const name = byId("new-name", HTMLInputElement);

	name.value = entry.name;
	ask("rename", () => requestJson(profilePath(entry.id), "PATCH", { name: name.value }));
	name.select();
}

/** @param {Entry} entry */
function remove(entry) {
	setText("delete-name", entry.name);
	ask("delete", () => request(profilePath(entry.id), { method: "DELETE" }));
}

/**
 * @param {Entry} entry
 * @param {number} row after a deletion, the focus goes to the entry that moves up into it
 */
function actionsFor(entry, row) {
	const links = downloadLinks({ path: profilePath(entry.id), query: {} });

	return make(
		"div",
		{ className: "row" },
		make("details", { className: "menu" }, make("summary", { className: "button quiet" }, "Download"), make("div", {}, ...links)),
		keyed(`rename ${entry.id}`, make("button", { className: "quiet", onclick: () => rename(entry) }, "Rename")),
		keyed(`delete ${row}`, make("button", { className: "quiet", onclick: () => remove(entry) }, "Delete")),
	);
}

/**
 * @param {Entry} entry
 * @param {number} row
 */
function rowFor(entry, row) {
	return make(
		"tr",
		{},
		make("td", { className: "name" }, make("a", { href: withQuery("profile", { id: entry.id }) }, entry.name)),
		make("td", { className: "muted" }, formatDate(entry.date)),
		make("td", {}, make("span", { className: "tag" }, entry.source)),
		make("td", { className: entry.unit === "samples" ? "number of-samples" : "number", title: inPageUnits(entry.summary) }, formatAmount(entry.samples, entry.unit)),
		make("td", {}, actionsFor(entry, row)),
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
	draw();
}

for (const button of document.querySelectorAll("[data-closes]"))
	button.addEventListener("click", () => button.closest("dialog")?.close());
filter.addEventListener("input", draw);
attempt(load);
