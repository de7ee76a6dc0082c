// Draws the cells of a heat map, and turns the pointer and the keys into ranges of them.
/* global htmlElement, svgElement, block, formatAmount */
/* exported Plot, formatSpan */

const MOST_LANE_COLUMNS = 600;
const PIXELS_PER_TICK = 90;
const TICK_COLUMNS = [1, 2, 5, 10, 30, 60, 120, 300, 600];
const LONGEST_IN_SECONDS_MS = 600000;
// From the coolest to the hottest, as red, green, blue and opacity, so that they suit any background.
const HEAT_COLORS = [[255, 190, 60, 70], [230, 35, 25, 255]];
const MATCH_COLORS = [[190, 110, 255, 110], [170, 40, 255, 255]];
const UNMATCHED_COLORS = [[128, 132, 140, 35], [128, 132, 140, 100]];
const IDLE_COLOR = [128, 132, 140, 16];

/** @typedef {{x: number, y: number}} Spot a column, and a row from the top */

/** @param {number} ms */
function formatOffset(ms) {
	if (ms < 1000) return ms ? `${ms} ms` : "0";
	return ms % 3600000 ? (ms % 60000 ? `${ms / 1000} s` : `${ms / 60000} min`) : `${ms / 3600000} h`;
}

/**
 * @param {number} ms since 1970
 * @param {number} stepMs which decides the digits
 * @param {boolean} withDay
 */
function formatClockTime(ms, stepMs, withDay) {
	return new Date(ms).toLocaleString(undefined, {
		...(withDay && { month: "short", day: "numeric" }),
		hour: "2-digit",
		minute: "2-digit",
		hourCycle: "h23",
		...(stepMs < 60000 && { second: "2-digit" }),
		...(stepMs < 1000 && { fractionalSecondDigits: 3 }),
	});
}

/**
 * As --slice takes it, and by the clock if that is known.
 * @param {TimesData} times
 * @param {{from: number, to: number}} range
 */
function formatSpan({ startMs, cellMs, cellCount }, { from, to }) {
	const slice = `${(from * cellMs) / 1000}s..${(to * cellMs) / 1000}s`;
	return startMs ? `${slice} (${formatClockTime(startMs + from * cellMs, cellMs, cellCount * cellMs > 86400000)})` : slice;
}

class Plot {
	/**
	 * @param {(range: CellRange | null) => void} onChoose null asks to clear the ranges
	 */
	constructor(onChoose) {
		this.onChoose = onChoose;
		this.canvas = htmlElement("canvas", {});
		this.marks = svgElement("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
		this.cells = htmlElement("div", { class: "fa-cells", tabindex: "0", role: "application" }, this.canvas, this.marks);
		this.cells.ariaLabel = "Heat map. Arrow keys move, Shift extends, Enter chooses a range, Escape clears.";
		this.rowLabels = block("row-labels");
		this.ticks = block("ticks");
		this.readout = htmlElement("div", { class: "fa-readout", role: "status" });
		this.element = block("plot", this.rowLabels, block("columns", this.cells, this.ticks));

		/** @type {{samples: TimedSamples, hasLanes: boolean, all: Float64Array[], matched?: Float64Array[]} | undefined} */
		this.shown = undefined;
		this.width = this.height = this.cellsPerColumn = 1;
		/** @type {CellRange[]} */
		this.ranges = [];
		/** @type {Spot | undefined} where the pointer or the keyboard is */
		this.cursor = undefined;
		/** @type {Spot | undefined} where a drag began */
		this.anchor = undefined;
		this.listen();
	}

	listen() {
		const { cells } = this;

		cells.addEventListener("pointerdown", (event) => {
			if (event.button) return;
			cells.setPointerCapture(event.pointerId);
			this.moveTo(this.spotAt(event), this.spotAt(event));
		});
		cells.addEventListener("pointermove", (event) => this.moveTo(this.spotAt(event), event.buttons ? this.anchor : undefined));
		cells.addEventListener("pointerup", () => this.anchor && this.choose());
		for (const type of ["pointerleave", "pointercancel", "blur"]) cells.addEventListener(type, () => this.moveTo());
		cells.addEventListener("keydown", (event) => this.onKey(event));
		new ResizeObserver(() => requestAnimationFrame(() => this.drawTicks())).observe(cells);
	}

	/**
	 * @param {TimedSamples} samples
	 * @param {boolean} hasLanes
	 * @param {RegExp | null} pattern
	 */
	show(samples, hasLanes, pattern) {
		const { rows, cellCount, cellMs, lanes } = samples.times;
		const all = samples === this.shown?.samples ? this.shown.all : samples.heat();

		if (samples !== this.shown?.samples || hasLanes !== this.shown.hasLanes) this.cursor = this.anchor = undefined;
		this.shown = { samples, hasLanes, all, matched: pattern ? samples.heat(pattern) : undefined };
		this.cellsPerColumn = hasLanes ? Math.ceil(cellCount / MOST_LANE_COLUMNS) : rows;
		this.width = Math.ceil(cellCount / this.cellsPerColumn);
		this.height = hasLanes ? Math.max(lanes.length, 1) : rows;
		this.element.classList.toggle("fa-lanes", hasLanes);
		this.element.style.setProperty("--fa-columns", String(this.width));
		this.element.style.setProperty("--fa-rows", String(this.height));
		this.marks.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);

		const labels = hasLanes ? lanes : [rows, rows / 2, 0].map((row) => formatOffset(row * cellMs));
		this.rowLabels.replaceChildren(...labels.map((text) => htmlElement("div", { title: text }, text)));
		this.drawCells();
		this.drawTicks();
	}

	/** @param {CellRange[]} ranges */
	mark(ranges) {
		this.ranges = ranges;
		this.drawMarks();
	}

	/**
	 * From one spot to another, both included. It is empty past the profile's end.
	 * @param {Spot} a
	 * @param {Spot} b
	 * @returns {CellRange}
	 */
	rangeOf(a, b) {
		const { cellsPerColumn, height, shown } = this;
		const { cellCount = 0, lanes = [] } = shown?.samples.times ?? {};

		if (shown?.hasLanes) {
			const to = Math.min((Math.max(a.x, b.x) + 1) * cellsPerColumn, cellCount);
			return { from: Math.min(a.x, b.x) * cellsPerColumn, to, fromLane: Math.min(a.y, b.y), toLane: Math.max(a.y, b.y) + 1 };
		}
		const ends = [a, b].map(({ x, y }) => x * height + height - 1 - y);
		return { from: Math.min(...ends, cellCount), to: Math.min(Math.max(...ends) + 1, cellCount), fromLane: 0, toLane: lanes.length };
	}

	/**
	 * @param {Float64Array[]} lanes
	 * @param {CellRange} range
	 */
	static sum(lanes, { from, to, fromLane, toLane }) {
		let sum = 0;
		for (let lane = fromLane; lane < Math.min(toLane, lanes.length); lane++) for (let cell = from; cell < to; cell++) sum += lanes[lane][cell];
		return sum;
	}

	drawCells() {
		const { canvas, width, height } = this;
		const { all = [], matched } = this.shown ?? {};
		const image = new ImageData(width, height);
		const ranges = Array.from({ length: width * height }, (_, at) => {
			const spot = { x: at % width, y: Math.floor(at / width) };
			return this.rangeOf(spot, spot);
		});
		/** @param {Float64Array[]} lanes */
		const sharesOfMost = (lanes) => {
			const sums = ranges.map((range) => Plot.sum(lanes, range));
			const most = sums.reduce((a, b) => Math.max(a, b), 0);
			return sums.map((sum) => sum && sum / most);
		};
		const heat = sharesOfMost(all);
		const lit = matched && sharesOfMost(matched);

		ranges.forEach(({ from, to }, at) => {
			const share = lit?.[at] || heat[at];
			const [cool, hot] = lit ? (lit[at] ? MATCH_COLORS : UNMATCHED_COLORS) : HEAT_COLORS;
			if (from < to) image.data.set(share ? cool.map((part, i) => part + (hot[i] - part) * share) : IDLE_COLOR, 4 * at);
		});
		Object.assign(canvas, { width, height });
		canvas.getContext("2d")?.putImageData(image, 0, 0);
	}

	drawTicks() {
		if (!this.shown) return;

		const { startMs, cellMs, cellCount, rows } = this.shown.samples.times;
		const wholeMs = this.width * this.cellsPerColumn * cellMs;
		const isByClock = startMs && cellCount * cellMs > LONGEST_IN_SECONDS_MS;
		const withDay = cellCount * cellMs > 86400000;
		const roomMs = (wholeMs * PIXELS_PER_TICK * (withDay ? 1.5 : 1)) / (this.cells.clientWidth || 1);
		const stepMs = rows * cellMs * (TICK_COLUMNS.find((count) => count * rows * cellMs >= roomMs) ?? this.width);
		const ticks = [];

		for (let ms = isByClock ? (stepMs - (startMs % stepMs)) % stepMs : 0; ms + roomMs / 2 < wholeMs; ms += stepMs) {
			const tick = htmlElement("span", {}, isByClock ? formatClockTime(startMs + ms, stepMs, withDay) : ms ? `${ms / 1000} s` : "0");
			tick.style.left = `${(100 * ms) / wholeMs}%`;
			ticks.push(tick);
		}
		this.ticks.replaceChildren(...ticks);
	}

	/**
	 * As path data. Without lanes it runs up its first column, and ends part way up its last.
	 * @param {CellRange} range
	 */
	outline({ from, to, fromLane, toLane }) {
		const { cellsPerColumn, height } = this;
		if (this.shown?.hasLanes) return `M${from / cellsPerColumn} ${fromLane}H${to / cellsPerColumn}V${toLane}H${from / cellsPerColumn}z`;

		const [first, last] = [Math.floor(from / height), Math.floor((to - 1) / height)];
		const [bottom, top] = [height - (from % height), height - 1 - ((to - 1) % height)];
		if (first === last) return `M${first} ${top}h1V${bottom}h-1z`;
		return `M${first} ${bottom}V0H${last}V${top}h1V${height}H${first + 1}V${bottom}z`;
	}

	drawMarks() {
		const { cursor, anchor, shown } = this;
		const pending = cursor && this.rangeOf(cursor, anchor ?? cursor);
		const marks = this.ranges.map((range, i) => svgElement("path", { class: `fa-range fa-range-${i + 1}`, d: this.outline(range) }));

		if (shown && pending && pending.from < pending.to) {
			const { times, graph } = shown.samples;
			const amount = (/** @type {Float64Array[]} */ lanes) => formatAmount(Plot.sum(lanes, pending), graph.unit);
			const lane = shown.hasLanes && pending.toLane - pending.fromLane === 1 && times.lanes[pending.fromLane];

			marks.push(svgElement("path", { class: "fa-pending", d: this.outline(pending) }));
			this.readout.textContent = [formatSpan(times, pending), lane, amount(shown.all), shown.matched && `${amount(shown.matched)} matched`].filter(Boolean).join(" \u00b7 ");
		} else {
			this.readout.textContent = "";
		}
		this.marks.replaceChildren(...marks);
	}

	/**
	 * @param {number} x
	 * @param {number} y
	 */
	clamped(x, y) {
		return { x: Math.min(Math.max(Math.floor(x), 0), this.width - 1), y: Math.min(Math.max(Math.floor(y), 0), this.height - 1) };
	}

	/** @param {PointerEvent} event */
	spotAt({ clientX, clientY }) {
		const { left, top, width, height } = this.cells.getBoundingClientRect();
		return this.clamped(((clientX - left) / width) * this.width, ((clientY - top) / height) * this.height);
	}

	/**
	 * @param {Spot} [cursor]
	 * @param {Spot} [anchor]
	 */
	moveTo(cursor, anchor) {
		this.cursor = cursor;
		this.anchor = anchor;
		this.drawMarks();
	}

	choose() {
		const range = this.cursor && this.rangeOf(this.cursor, this.anchor ?? this.cursor);

		this.moveTo(this.cursor);
		if (range && range.from < range.to) this.onChoose(range);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const at = this.cursor ?? { x: 0, y: this.shown?.hasLanes ? 0 : this.height - 1 };
		const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], PageUp: [-10, 0], PageDown: [10, 0], Home: [-Infinity, 0], End: [Infinity, 0] }[event.key];

		if (event.ctrlKey || event.metaKey || event.altKey) return;
		if (step) {
			this.moveTo(this.clamped(at.x + step[0], at.y + step[1]), event.shiftKey ? (this.anchor ?? at) : undefined);
			this.marks.lastElementChild?.scrollIntoView({ block: "nearest", inline: "nearest" });
		} else if (event.key === "Enter") {
			this.choose();
		} else if (event.key === "Escape") {
			this.onChoose(null);
		} else {
			return;
		}
		event.preventDefault();
	}
}
