// The table of the hottest functions, or of the largest changes.
import { parameter, setAddress } from "../common/address.js";
import { keyed, make, meter } from "../common/dom.js";
import { formatAmount, formatCount, formatShare } from "../common/format.js";
import { inPageUnits } from "../common/words.js";

/**
 * @typedef {{value: number, before?: number, change?: number, is_noise?: boolean}} Amount
 * @typedef {{name: string, self: Amount, total: Amount}} Row
 * @typedef {{unit: string, total: number, before?: number, rows: Row[]} & Partial<Comparison>} Top
 * @typedef {{compare: string, whole: number, before_whole: number, total_change: {text: string, hint?: string}}} Comparison
 * @typedef {"self" | "total"} Measure
 */

const MOST_ROWS = 200;

/** @param {Amount} amount */
function size(amount) {
	return Math.abs(amount.change ?? amount.value);
}

/**
 * @param {Top} top
 * @param {Amount} amount
 */
function shareCells(top, { value }) {
	return [
		make("td", { className: "number" }, formatShare(value / top.total), meter(value / top.total)),
		make("td", { className: "number muted wide-only" }, formatAmount(value, top.unit)),
	];
}

/**
 * @param {Top} top
 * @param {Amount} amount
 */
function changeCells(top, { value, before = 0, change = 0, is_noise: isNoise }) {
	const className = `number ${isNoise ? "muted" : change > 0 ? "grew" : "shrank"}`;
	const text = change ? `${change > 0 ? "+" : "−"}${Math.abs(change).toFixed(1)}` : "0.0";
	const sides =
		top.compare === "share" || top.compare === "overall"
			? [formatShare(before / (top.before_whole || 1)), formatShare(value / (top.whole || 1))]
			: [formatAmount(before, top.unit), formatAmount(value, top.unit)];

	return [
		make("td", { className, title: isNoise ? "Within sampling noise" : "" }, text, meter(Math.abs(change) / 100)),
		make("td", { className: "number muted wide-only" }, sides.join(" → ")),
	];
}

/** @param {Comparison["total_change"]} change */
function totalChange({ text, hint }) {
	const line = make("p", { className: "total-change row" }, inPageUnits(text).replace(/^./, (first) => first.toUpperCase()));

	if (hint) line.append(". Shares hide that.", make("button", { onclick: () => setAddress({ compare: hint }) }, `Compare by ${hint}`));
	return line;
}

export class TopTable {
	#top;
	#onChoose;
	#table = make("table", { className: "functions" });
	element = make("div", {}, this.#table);

	/**
	 * @param {Top} top
	 * @param {(name: string) => void} onChoose
	 */
	constructor(top, onChoose) {
		this.#top = top;
		this.#onChoose = onChoose;
		if (top.total_change) this.element.prepend(totalChange(top.total_change));
	}

	/** @returns {Measure} */
	get #order() {
		return parameter("sort") === "total" ? "total" : "self";
	}

	get #isDiff() {
		return this.#top.before !== undefined;
	}

	/**
	 * Lists the functions that match.
	 * @param {RegExp} pattern
	 */
	show(pattern) {
		const rows = this.#top.rows.filter((row) => pattern.test(row.name));

		rows.sort((a, b) => size(b[this.#order]) - size(a[this.#order]));
		this.#table.replaceChildren(
			make("caption", {}, this.#describe(rows.length)),
			make("thead", {}, make("tr", {}, ...this.#headings("self", "Self"), ...this.#headings("total", "Total"), make("th", {}, "Function"))),
			make("tbody", {}, ...rows.slice(0, MOST_ROWS).map((row) => this.#rowFor(row))),
		);
	}

	/** @param {number} count */
	#describe(count) {
		if (!this.#top.rows.length) return this.#isDiff ? "No function changed by this measure." : "There are no samples.";
		if (!count) return "No function matches the search.";

		const cut = count > MOST_ROWS ? `The first ${MOST_ROWS} of ${formatCount(count)}; search to find the others. ` : "";
		return `${cut}${this.#isDiff ? "Changes are in percentage points of the second’s total, and grey ones are within sampling noise. " : ""}Choose a function to see its callers.`;
	}

	/**
	 * @param {Measure} measure
	 * @param {string} title
	 */
	#headings(measure, title) {
		const sort = () => setAddress({ sort: measure === "total" ? measure : "" }, "replace");
		const button = keyed(`sort ${measure}`, make("button", { onclick: sort }, this.#isDiff ? `${title} change` : title));
		const { unit } = this.#top;

		return [
			make("th", { className: "number", ariaSort: this.#order === measure ? "descending" : null }, button),
			make("th", { className: "number wide-only" }, this.#isDiff ? "first → second" : unit.endsWith("seconds") ? "time" : unit),
		];
	}

	/** @param {Row} row */
	#rowFor(row) {
		const cells = this.#isDiff ? changeCells : shareCells;
		const name = keyed(`function ${row.name}`, make("button", { onclick: () => this.#onChoose(row.name) }, row.name));

		return make("tr", {}, ...cells(this.#top, row.self), ...cells(this.#top, row.total), make("td", { className: "name" }, name));
	}
}
