// Two profiles from the history: the second minus the first.
import { onAddressChange, parameter, setAddress } from "./common/address.js";
import { listHistory } from "./common/api.js";
import { byId, show } from "./common/dom.js";
import { showError } from "./common/errors.js";
import { formatDate } from "./common/format.js";
import { changeView, Viewer } from "./viewer/viewer.js";
import { warningsOf } from "./viewer/warnings.js";

const before = byId("before", HTMLSelectElement);
const after = byId("after", HTMLSelectElement);
const viewer = new Viewer();

/** @param {import("./common/api.js").Entry[]} entries */
function showPair(entries) {
	const query = { before: parameter("before"), after: parameter("after") };
	const [first, second] = [query.before, query.after].map((id) => entries.find((entry) => entry.id === id));

	before.value = query.before;
	after.value = query.after;
	byId("warnings", HTMLElement).replaceChildren(...warningsOf(first, "First: "), ...warningsOf(second, "Second: "));
	viewer.show({ path: "api/diff", query, compare: "overall" });
}

/**
 * Fills in what the address leaves open: the newest, and the nearest one that it can be compared with.
 * @param {import("./common/api.js").Entry[]} entries newest first
 */
function completePair(entries) {
	const second = entries.find((entry) => entry.id === parameter("after")) ?? entries[0];
	const others = entries.filter((entry) => entry !== second);
	const alike = others.filter((entry) => entry.unit === second.unit);
	const first = alike.find((entry) => entry.date <= second.date) ?? alike[0] ?? others[0];

	setAddress({ before: parameter("before") || first.id, after: parameter("after") || second.id }, "replace");
}

before.addEventListener("change", () => changeView({ before: before.value }));
after.addEventListener("change", () => changeView({ after: after.value }));
byId("swap", HTMLButtonElement).addEventListener("click", () => changeView({ before: after.value, after: before.value }));

try {
	const entries = await listHistory();

	show(entries.length < 2 ? "empty" : "pair", true);
	if (entries.length >= 2) {
		for (const select of [before, after])
			select.append(...entries.map((entry) => new Option(`${entry.name} · ${formatDate(entry.date)}`, entry.id)));
		completePair(entries);
		showPair(entries);
		onAddressChange(() => showPair(entries));
	}
} catch (failure) {
	showError(failure);
}
