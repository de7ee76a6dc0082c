// The timeline's stacked chart, on which ranges are chosen by pointer or by keyboard.
import { make, makeSvg } from "./common/dom.js";
import { formatClock, formatDay, formatRange } from "./common/format.js";
import { seriesClasses } from "./series_colors.js";

/**
 * @typedef {{from: number, to: number}} Range
 * @typedef {Range & {covered: number, spent: number[], resolution?: number}} Column
 * @typedef {{name: string, spentIn: (range: Range) => number}} Matches the stacks through some functions
 * @typedef {Range & {series: (string | null)[], columns: Column[]}} Timeline
 */

const MARGIN = { top: 16, left: 36, bottom: 20 };
const TICK_GAP = 96;
const TIP_WIDTH = 240;
const DAY = 86400;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY];

/** @param {string | null} name null stands for all the smaller ones */
export function seriesName(name) {
	return name === null ? "others" : name || "(none)";
}

/**
 * The average number of threads at work, or waiting, in the first `count` series.
 * @param {Column} column
 * @param {number} count
 */
function load(column, count) {
	return column.spent.slice(0, count).reduce((sum, spent) => sum + spent, 0) / (column.covered || 1);
}

/** @param {number} least */
function roundStep(least) {
	const power = 10 ** Math.floor(Math.log10(least));

	return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export class Chart {
	/** @type {Timeline} */
	#data = { from: 0, to: 1, series: [], columns: [] };
	/** @type {Range[]} */
	#ranges = [];
	/** @type {Range | undefined} what the graph shows when none is chosen */
	#whole;
	/** @type {string[]} */
	#classes = [];
	/** @type {Matches | undefined} */
	#matches;
	/** Indexes of columns: where the pointer or the keyboard is, and where a drag began. -1 for none. */
	#cursor = -1;
	#anchor = -1;

	#element;
	#onChoose;
	#plot = makeSvg("g", {});
	#marks = makeSvg("g", {});
	#tip = make("div", { className: "tip", hidden: true, role: "status" });

	/**
	 * @param {HTMLElement} element
	 * @param {(range: Range | null) => void} onChoose null asks to clear the ranges
	 */
	constructor(element, onChoose) {
		this.#element = element;
		this.#onChoose = onChoose;
		element.append(makeSvg("svg", { "aria-hidden": "true" }, this.#plot, this.#marks), this.#tip);
		element.addEventListener("pointerdown", (event) => {
			if (event.button) return;
			element.setPointerCapture(event.pointerId);
			this.#moveTo(this.#columnAt(event), this.#columnAt(event));
		});
		element.addEventListener("pointermove", (event) => this.#moveTo(this.#columnAt(event), this.#anchor));
		element.addEventListener("pointerup", () => this.#anchor >= 0 && this.#choose());
		for (const type of ["pointerleave", "pointercancel", "blur"]) element.addEventListener(type, () => this.#moveTo(-1, -1));
		element.addEventListener("keydown", (event) => this.#onKey(event));
		new ResizeObserver(() => this.#draw()).observe(element);
	}

	/** Whether a range is half chosen, so that the columns must not move. */
	get isDragging() {
		return this.#anchor >= 0;
	}

	/**
	 * @param {Timeline} data
	 * @param {Range[]} ranges
	 * @param {Range} whole
	 */
	show(data, ranges, whole) {
		const cursorTime = this.#data.columns[this.#cursor]?.from;

		this.#data = data;
		this.#ranges = ranges;
		this.#whole = whole;
		this.#classes = seriesClasses(data.series);
		this.#cursor = data.columns.findIndex(({ from }) => from === cursorTime);
		this.#anchor = -1;
		this.#draw();
	}

	/**
	 * Charts these in place of the series, on a scale of their own.
	 * @param {Matches} [matches]
	 */
	showMatches(matches) {
		this.#matches = matches;
		this.#draw();
	}

	/** @param {Column} column */
	#matched(column) {
		return (this.#matches?.spentIn(column) ?? 0) / (column.covered || 1);
	}

	get #floor() {
		return this.#element.clientHeight - MARGIN.bottom;
	}

	/** @param {number} time */
	#x(time) {
		const share = (time - this.#data.from) / (this.#data.to - this.#data.from);

		return MARGIN.left + Math.min(Math.max(share, 0), 1) * (this.#element.clientWidth - MARGIN.left);
	}

	/** @param {PointerEvent} event */
	#columnAt(event) {
		const x = event.clientX - this.#element.getBoundingClientRect().left;
		const distances = this.#data.columns.map(({ from, to }) => Math.max(this.#x(from) - x, x - this.#x(to)));

		return distances.indexOf(Math.min(...distances));
	}

	/** @param {KeyboardEvent} event */
	#onKey(event) {
		const last = this.#data.columns.length - 1;
		const at = this.#cursor < 0 ? last + 1 : this.#cursor;
		const target = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
		const anchor = this.#anchor < 0 ? Math.min(at, last) : this.#anchor;

		if (target !== undefined) this.#moveTo(Math.min(Math.max(target, 0), last), event.shiftKey ? anchor : -1);
		else if (event.key === "Enter" && this.#cursor >= 0) this.#choose();
		else if (event.key === "Escape") this.#onChoose(null);
		else return;
		event.preventDefault();
	}

	/**
	 * @param {number} cursor
	 * @param {number} anchor
	 */
	#moveTo(cursor, anchor) {
		this.#cursor = cursor;
		this.#anchor = anchor;
		this.#drawMarks();
	}

	/** The columns from the anchor to the cursor. */
	#pending() {
		const ends = [this.#cursor, this.#anchor < 0 ? this.#cursor : this.#anchor];

		return { from: this.#data.columns[Math.min(...ends)].from, to: this.#data.columns[Math.max(...ends)].to };
	}

	#choose() {
		const range = this.#pending();

		this.#anchor = -1;
		this.#onChoose(range);
	}

	#draw() {
		if (!this.#element.clientWidth) return;

		const { series, columns } = this.#data;
		const highest = Math.max(0.01, ...columns.map((column) => (this.#matches ? this.#matched(column) : load(column, series.length))));
		const step = roundStep(highest / 4);
		const steps = Math.ceil(highest / step);
		const y = (/** @type {number} */ value) => this.#floor - (value / (step * steps)) * (this.#floor - MARGIN.top);
		const grid = Array.from({ length: steps + 1 }, (_, i) => i * step).flatMap((value) => [
			makeSvg("line", { x1: MARGIN.left, x2: this.#element.clientWidth, y1: y(value), y2: y(value) }),
			makeSvg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, String(Number(value.toPrecision(3)))),
		]);
		const bands = series.map((_, i) => {
			const boxes = columns.map((column) => this.#box(column, y(load(column, i + 1)), y(load(column, i))));

			return makeSvg("path", { class: this.#classes[i], d: boxes.join("") });
		});

		// The whole load stays behind, as an outline of when the host was busy.
		const mostLoad = Math.max(0.01, ...columns.map((column) => load(column, series.length)));
		const matched = [
			makeSvg("path", { class: "backdrop", d: columns.map((column) => this.#box(column, y((load(column, series.length) / mostLoad) * step * steps))).join("") }),
			makeSvg("path", { class: "matched", d: columns.map((column) => this.#box(column, y(this.#matched(column)))).join("") }),
		];

		this.#plot.replaceChildren(...grid, ...(this.#matches ? matched : bands), ...this.#timeLabels());
		this.#drawMarks();
	}

	/**
	 * The outline of a range, as path data. Wide columns keep a gap between them.
	 * @param {Range} range
	 * @param {number} top
	 * @param {number} bottom
	 */
	#box(range, top = MARGIN.top, bottom = this.#floor) {
		const left = Math.round(this.#x(range.from));
		const width = Math.round(this.#x(range.to)) - left;

		return `M${left} ${top}h${width > 6 ? width - 1 : Math.max(width, 1)}V${bottom}H${left}z`;
	}

	#timeLabels() {
		const { from, to } = this.#data;
		const least = ((to - from) * TICK_GAP) / this.#element.clientWidth;
		const step = TIME_STEPS.find((each) => each >= least) ?? least;
		const zone = new Date(to * 1000).getTimezoneOffset() * 60;
		const labels = [];

		for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
			const text = (time - zone) % DAY ? formatClock(time, step < 60) : formatDay(time);

			if (this.#x(time) < this.#element.clientWidth - TICK_GAP / 4)
				labels.push(makeSvg("text", { x: this.#x(time), y: this.#floor + 16, "text-anchor": "middle" }, text));
		}
		return labels;
	}

	#drawMarks() {
		const ranges = this.isDragging ? [...this.#ranges.slice(0, 1), this.#pending()] : this.#ranges;
		const marks = ranges.flatMap((range, i) => {
			if (range.to <= this.#data.from || range.from >= this.#data.to) return [];
			return [
				makeSvg("path", { class: "chosen", d: this.#box(range) }),
				makeSvg("text", { class: "chosen-label", x: this.#x(range.from), y: MARGIN.top - 5 }, ranges.length > 1 ? ["1st", "2nd"][i] : ""),
			];
		});

		if (marks.length) marks.unshift(makeSvg("path", { class: "veil", d: this.#outside(ranges) }));
		if (!ranges.length && this.#whole) marks.push(makeSvg("path", { class: "drawn", d: this.#box(this.#whole, this.#floor + 1, this.#floor + 4) }));
		if (this.#cursor >= 0) marks.push(makeSvg("path", { class: "cursor", d: this.#box(this.#data.columns[this.#cursor]) }));
		this.#marks.replaceChildren(...marks);
		this.#drawTip();
	}

	/** @param {Range[]} ranges */
	#outside(ranges) {
		const isChosen = (/** @type {Column} */ column) => ranges.some(({ from, to }) => column.from < to && column.to > from);

		return this.#data.columns.map((column) => (isChosen(column) ? "" : this.#box(column))).join("");
	}

	#drawTip() {
		const column = this.#data.columns[this.#cursor];

		this.#tip.hidden = !column;
		if (!column) return;

		const rows = this.#data.series.map((name, i) =>
			make(
				"div",
				{ className: "row", hidden: !column.spent[i] || this.isDragging },
				make("span", { className: `swatch ${this.#classes[i]}` }),
				make("span", { className: "grow" }, seriesName(name)),
				make("span", { className: "number" }, (column.spent[i] / column.covered).toFixed(2)),
			),
		);
		if (this.#matches && !this.isDragging) {
			const cells = [make("span", { className: "grow" }, this.#matches.name), make("span", { className: "number" }, this.#matched(column).toFixed(3))];

			rows.unshift(make("div", { className: "row" }, make("span", { className: "swatch matched" }), ...cells));
		}

		const right = this.#x(column.to) + 12;
		const fits = right + TIP_WIDTH <= this.#element.clientWidth;

		this.#tip.replaceChildren(make("b", {}, formatRange(this.#pending())), ...rows);
		this.#tip.style.left = `${fits ? right : Math.max(this.#x(column.from) - 12 - TIP_WIDTH, 0)}px`;
	}
}
