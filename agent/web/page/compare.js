// Two profiles from the history: the second minus the first.
import { parameter, setAddress } from "./address.js";
import { listHistory } from "./api.js";
import { byId, show, showError } from "./dom.js";
import { formatDate } from "./format.js";
import { Viewer } from "./viewer.js";

const before = byId("before", HTMLSelectElement);
const after = byId("after", HTMLSelectElement);
const viewer = new Viewer();

function showPair() {
	const query = { before: parameter("before"), after: parameter("after") };

	before.value = query.before;
	after.value = query.after;
	viewer.show({ path: "api/diff", query, isDiff: true });
}

/** @param {Record<string, string>} pair */
function choose(pair) {
	setAddress(pair);
	showPair();
}

/**
 * Fills in what the address leaves open: the newest, and the nearest one that it can be compared with.
 * @param {import("./api.js").Entry[]} entries newest first
 */
function completePair(entries) {
	const second = entries.find((entry) => entry.id === parameter("after")) ?? entries[0];
	const others = entries.filter((entry) => entry !== second);
	const alike = others.filter((entry) => entry.unit === second.unit);
	const first = alike.find((entry) => entry.date <= second.date) ?? alike[0] ?? others[0];

	setAddress({ before: parameter("before") || first.id, after: parameter("after") || second.id }, "replace");
}

before.addEventListener("change", () => choose({ before: before.value }));
after.addEventListener("change", () => choose({ after: after.value }));
byId("swap", HTMLButtonElement).addEventListener("click", () => choose({ before: after.value, after: before.value }));

try {
	const entries = await listHistory();

	show(entries.length < 2 ? "empty" : "pair", true);
	if (entries.length >= 2) {
		for (const select of [before, after])
			select.append(...entries.map((entry) => new Option(`${entry.name} · ${formatDate(entry.date)}`, entry.id)));
		completePair(entries);
		showPair();
		addEventListener("popstate", showPair);
	}
} catch (failure) {
	showError(failure);
}
