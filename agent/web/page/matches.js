// Charts the search, or the function that is zoomed to or started at, over the Timeline's whole range.
import { parameter, withQuery } from "./common/address.js";
import { requestJson } from "./common/api.js";
import { byId, make } from "./common/dom.js";
import { describeFailure } from "./common/errors.js";
import { escapeRegex, filterValue } from "./viewer/patterns.js";

/** @typedef {[time: number, spent: number]} Point the seconds spent up to a time */

const TYPING_PAUSE_MS = 250;
const LONGEST_BOOKMARK_NAME = 200;

/** What the address singles out, and that as a regex for the server. */
function chosenFunctions() {
	const zoomed = parameter("zoom").replace(/~[0-9a-z]+$|^\d+$/, "");
	const [search, start] = [parameter("search"), parameter("root-at")];

	// The server's regexes have no \d.
	if (search) return { name: search, pattern: filterValue("focus", search).replace(/\\(.)/g, (whole, letter) => (letter === "d" ? "[0-9]" : whole)) };
	if (zoomed) return { name: zoomed, pattern: `^${escapeRegex(zoomed)}${[...zoomed].length < LONGEST_BOOKMARK_NAME ? "$" : ""}` };
	if (start) return { name: start.replace(/^\^(.*)\$$/, "$1"), pattern: filterValue("root-at", start) };
	return undefined;
}

/**
 * @param {Point[]} points
 * @param {number} time
 */
function spentUntil(points, time) {
	const next = points.findIndex(([at]) => at > time);
	if (next <= 0) return next ? (points.at(-1)?.[1] ?? 0) : 0;

	const [[from, before], [to, after]] = points.slice(next - 1, next + 1);
	return before + ((after - before) * (time - from)) / (to - from);
}

export class MatchChart {
	#note = byId("matches", HTMLElement);
	#chart;
	#url = "";
	#timer = 0;

	/** @param {import("./chart.js").Chart} chart */
	constructor(chart) {
		this.#chart = chart;
	}

	/** @param {Record<string, string>} [query] of the whole range, if it has samples */
	show(query) {
		const chosen = query && chosenFunctions();
		const url = chosen ? withQuery("api/query.series.json", { ...query, where: parameter("where"), focus: chosen.pattern }) : "";

		if (url === this.#url) return;
		this.#url = url;
		clearTimeout(this.#timer);
		if (chosen) this.#timer = setTimeout(() => this.#load(url, chosen.name), TYPING_PAUSE_MS);
		else this.#present([]);
	}

	/**
	 * @param {(Node | string)[]} words
	 * @param {import("./chart.js").Matches} [matches]
	 */
	#present(words, matches) {
		this.#note.replaceChildren(...words);
		this.#chart.showMatches(matches);
	}

	/**
	 * @param {string} url
	 * @param {string} name
	 */
	async #load(url, name) {
		try {
			const { points } = /** @type {{points: Point[]}} */ (await requestJson(url));
			const words = points.length ? ["Stacks through ", make("b", {}, name), ". The whole load is behind, in grey and not to scale."] : ["No stack goes through ", make("b", {}, name), "."];

			if (url !== this.#url) return;
			this.#present([make("span", { className: "swatch matched" }), ...words], {
				name,
				spentIn: ({ from, to }) => Math.max(spentUntil(points, to) - spentUntil(points, from), 0),
			});
		} catch (failure) {
			if (url === this.#url) this.#present([`The search cannot be charted: ${describeFailure(failure)}`]);
		}
	}
}
