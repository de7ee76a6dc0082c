// Joins a heat map to its flame graph. Its state is a query: the graph's, and `at`, `then` and `lanes`.
/* global Viewer, TimedSamples, Plot, compileSearch, setOwnAddress, formatSpan, formatAmount, htmlElement, block */

const RANGE_FIELDS = ["at", "then"];
const RANGE_HINTS = ["Drag to choose a range. Search below to light up where a function ran.", "Drag a second range to see what changed.", "Second minus first, by rate:"];

class HeatMap {
	/**
	 * @param {HTMLElement} root
	 * @param {string} query
	 * @param {boolean} isPage whether the address is its own
	 */
	constructor(root, query, isPage) {
		const [graph, times] = [".fa-data", ".fa-times"].map((name) => root.querySelector(name));

		this.root = root;
		this.isPage = isPage;
		this.samples = new TimedSamples(graph?.textContent ?? "", times?.textContent ?? "");
		this.fields = new URLSearchParams(query);
		/** What the plot and the graph were last drawn for. */
		this.drawn = { plot: "", graph: "" };
		this.plot = new Plot((range) => this.choose(range));
		this.choices = block("choices");
		this.lanes = htmlElement("button", { type: "button", title: "Show each thread as a lane (T)" }, "Threads");
		this.svg = /** @type {SVGSVGElement} */ (root.querySelector("svg"));
		graph?.remove();
		times?.remove();
		root.prepend(this.header(), this.plot.element, block("below", this.choices, this.plot.readout));
		/** @type {Viewer | undefined} */
		this.viewer = undefined;
		this.listen();
		this.show();
	}

	header() {
		const { graph, times } = this.samples;
		const untimed = times.untimed ? `${formatAmount(times.untimed, graph.unit)} with no time: only in the graph of all` : "";

		return block("header", block("titles", block("title", graph.title), block("subtitle", graph.subtitle), block("caption", graph.caption), block("untimed", untimed)), block("tools", this.lanes));
	}

	listen() {
		const { root } = this;
		const toggleLanes = () => this.go({ lanes: this.fields.has("lanes") ? "" : "1" }, true);

		this.lanes.addEventListener("click", toggleLanes);
		this.svg.addEventListener("flameagent-change", (event) => {
			const { fields, isStep } = /** @type {CustomEvent<{fields: Record<string, string>, isStep: boolean}>} */ (event).detail;
			event.stopPropagation();
			this.go(fields, isStep);
		});
		(this.isPage ? document : root).addEventListener("keydown", (event) => {
			const { key, target, ctrlKey, metaKey, altKey } = /** @type {KeyboardEvent} */ (event);
			if (ctrlKey || metaKey || altKey || target instanceof HTMLInputElement) return;
			if (key === "/") this.viewer?.panels.search.focus();
			else if (key.toLowerCase() === "t") toggleLanes();
			else return;
			event.preventDefault();
		});
		root.addEventListener("flameagent-heat", (event) => this.obey(/** @type {CustomEvent<string>} */ (event).detail));
		if (this.isPage) addEventListener("popstate", () => this.obey(location.hash.slice(1)));
	}

	/** @param {string} query */
	obey(query) {
		this.fields = new URLSearchParams(query);
		this.show();
	}

	/**
	 * @param {Record<string, string>} fields with "" for what is off
	 * @param {boolean} isStep whether the browser's Back button should undo it
	 */
	go(fields, isStep) {
		this.fields = new URLSearchParams(Object.entries({ ...Object.fromEntries(this.fields), ...fields }).filter(([, value]) => value));
		this.show();
		if (this.isPage) setOwnAddress(this.fields, isStep);
		this.root.dispatchEvent(new CustomEvent("flameagent-change", { bubbles: true, detail: { fields, isStep } }));
	}

	/**
	 * A range is FROM-TO in milliseconds, by the clock if that is known, so that it holds among other
	 * samples of the same time. Its lanes may follow.
	 * @returns {CellRange[]}
	 */
	ranges() {
		const { startMs, cellMs, cellCount, lanes } = this.samples.times;
		const cellAt = (/** @type {number} */ ms) => Math.min(Math.max(Math.round((ms - startMs) / cellMs), 0), cellCount);

		return RANGE_FIELDS.map((name) => (this.fields.get(name) ?? "").split("-").map(Number))
			.map(([from, to, fromLane = 0, toLane = lanes.length]) => ({ from: cellAt(from), to: cellAt(to), fromLane, toLane: Math.min(toLane, lanes.length) }))
			.filter(({ from, to, fromLane, toLane }) => from < to && fromLane < toLane);
	}

	/** @param {CellRange} range */
	hasAllLanes({ fromLane, toLane }) {
		return toLane - fromLane === this.samples.times.lanes.length;
	}

	/** @param {CellRange[]} ranges */
	setRanges(ranges) {
		const { startMs, cellMs } = this.samples.times;
		const texts = ranges.map((range) => [startMs + range.from * cellMs, startMs + range.to * cellMs, ...(this.hasAllLanes(range) ? [] : [range.fromLane, range.toLane])].join("-"));

		this.go({ ...Object.fromEntries(RANGE_FIELDS.map((name, i) => [name, texts[i] ?? ""])), zoom: "" }, true);
	}

	/**
	 * A third range starts afresh.
	 * @param {CellRange | null} range
	 */
	choose(range) {
		const ranges = this.ranges();
		this.setRanges(range ? [...(ranges.length === 1 ? ranges : []), range] : []);
	}

	/** @param {CellRange[]} ranges */
	showChoices(ranges) {
		const { times } = this.samples;
		/**
		 * @param {string} text
		 * @param {string} title
		 * @param {CellRange[]} result
		 */
		const button = (text, title, result) => {
			const element = htmlElement("button", { type: "button", title }, text);
			element.addEventListener("click", () => {
				this.plot.cells.focus({ preventScroll: true });
				this.setRanges(result);
			});
			return element;
		};
		const chips = ranges.map((range, i) => {
			const count = range.toLane - range.fromLane;
			const lanes = this.hasAllLanes(range) ? "" : `, ${count > 1 ? `${count} lanes` : times.lanes[range.fromLane]}`;
			const order = ranges.length > 1 ? ["1st ", "2nd "][i] : "";
			return button(`${order}${formatSpan(times, range)}${lanes} \u00d7`, "Remove this range", ranges.filter((other) => other !== range));
		});

		if (ranges.length > 1) chips.push(button("Swap", "Make the first range the second", [ranges[1], ranges[0]]));
		this.choices.replaceChildren(htmlElement("span", {}, RANGE_HINTS[ranges.length]), ...chips);
	}

	/** @param {CellRange[]} ranges */
	graphOf(ranges) {
		const whole = this.samples.graph;
		if (!ranges.length) return { ...whole, subtitle: "", caption: "All samples" };

		const { graph, totals } = this.samples.graphOf(ranges);
		const amounts = totals.map((total, i) => `${formatAmount(total, whole.unit)} in ${formatAmount((ranges[i].to - ranges[i].from) * this.samples.times.cellMs * 1000, "microseconds")}`);
		return { ...graph, subtitle: "", caption: amounts.join(" \u2192 ") };
	}

	show() {
		const { fields, drawn } = this;
		const ranges = this.ranges();
		const query = String(fields);
		const search = fields.get("search") ?? "";
		const wanted = { plot: JSON.stringify([fields.has("lanes"), search]), graph: JSON.stringify(ranges) };

		this.drawn = wanted;
		if (wanted.plot !== drawn.plot) this.plot.show(this.samples, fields.has("lanes"), search ? compileSearch(search) : null);
		this.plot.mark(ranges);
		this.lanes.ariaPressed = String(fields.has("lanes"));

		const data = wanted.graph === drawn.graph ? undefined : this.graphOf(ranges);
		if (data) {
			this.showChoices(ranges);
			this.svg.classList.toggle("fa-diff", Boolean(data.diff));
		}
		if (this.viewer) this.viewer.obey({ query, data });
		else if (data) this.viewer = new Viewer(this.svg, data, query);
	}
}

/**
 * @param {EventTarget | null} root
 * @param {string} query
 * @param {boolean} isPage
 */
function startHeatMap(root, query, isPage) {
	if (root instanceof HTMLElement && root.querySelector(".fa-times")) new HeatMap(root, query, isPage);
}

startHeatMap(document.querySelector(".fa-heat-page .fa-heat"), location.hash.slice(1), true);
document.addEventListener("flameagent-heat", (event) => startHeatMap(event.target, /** @type {CustomEvent<string>} */ (event).detail, false));
