// The samples of a heat map: how much lies in each cell, and the flame graph of any range.
/* global unpackNumbers, readGraphData, decodeStacks */
/* exported TimedSamples */

/**
 * @typedef {object} TimesData what page.c writes
 * @property {number} startMs since 1970, or 0
 * @property {number} cellMs
 * @property {number} rows cells in a column
 * @property {number} cellCount
 * @property {number} untimed
 * @property {string[]} lanes
 * @property {string} sources in pairs: a node of the graph, and a lane
 * @property {number} entryCount
 * @property {string} entries
 * @property {Pick<GraphData, "colors" | "legend"> & {step: number, noiseLimit: number, noiseShades: number}} diff
 *
 * @typedef {object} CellRange
 * @property {number} from a cell
 * @property {number} to the cell after its last
 * @property {number} fromLane
 * @property {number} toLane likewise
 */

class TimedSamples {
	/**
	 * @param {string} graphText
	 * @param {string} timesText
	 */
	constructor(graphText, timesText) {
		this.graph = readGraphData(graphText);
		this.stacks = decodeStacks(this.graph);
		/** @type {TimesData} */
		this.times = JSON.parse(timesText);

		// An entry is the value of a node in a lane, spread evenly over one cell or several.
		const { entryCount } = this.times;
		this.firstCell = new Int32Array(entryCount);
		this.cells = new Int32Array(entryCount).fill(1);
		this.node = new Int32Array(entryCount);
		this.lane = new Uint8Array(entryCount);
		this.value = new Float64Array(entryCount).fill(1);
		this.readEntries();
	}

	/**
	 * An entry starts with four times the step from the source before. With 1 added, that counts from
	 * source 0, and the step to its cell follows. With 2, its value and its further cells follow.
	 */
	readEntries() {
		const { firstCell, cells, node, lane, value } = this;
		const sources = unpackNumbers(this.times.sources);
		const numbers = unpackNumbers(this.times.entries);

		for (let entry = 0, at = 0, cell = 0, source = 0; at < numbers.length; entry++) {
			const head = numbers[at++];
			source = (head & 1 ? 0 : source) + Math.floor(head / 4);
			if (head & 1) cell += numbers[at++];
			if (head & 2) {
				value[entry] = numbers[at++];
				cells[entry] += numbers[at++];
			}
			firstCell[entry] = cell;
			node[entry] = sources[2 * source];
			lane[entry] = sources[2 * source + 1];
		}
	}

	/**
	 * By lane, the value in each cell.
	 * @param {RegExp} [pattern] to count only the stacks through such a function
	 */
	heat(pattern) {
		const { firstCell, cells, node, lane, value } = this;
		const { symbol, parent } = this.stacks;
		const counts = new Uint8Array(symbol.length).fill(pattern ? 0 : 1);
		const lanes = this.times.lanes.map(() => new Float64Array(this.times.cellCount + 1));

		if (pattern) {
			const matches = this.graph.names.test(pattern);
			for (let id = 1; id < symbol.length; id++) counts[id] = counts[parent[id]] || Number(matches[symbol[id]]);
		}
		// Each cell holds its difference from the one before, at first.
		for (let entry = 0; entry < value.length; entry++) {
			if (!counts[node[entry]]) continue;
			const steps = lanes[lane[entry]];
			steps[firstCell[entry]] += value[entry] / cells[entry];
			steps[firstCell[entry] + cells[entry]] -= value[entry] / cells[entry];
		}
		for (const values of lanes) {
			for (let cell = 0, sum = 0, most = 0; cell < values.length; cell++) {
				most = Math.max(most, (sum += values[cell]));
				values[cell] = sum > most * 1e-11 ? sum : 0;
			}
		}
		return lanes;
	}

	/**
	 * By node, its self value in the range.
	 * @param {CellRange} range
	 */
	selves({ from, to, fromLane, toLane }) {
		const { firstCell, cells, node, lane, value } = this;
		const selves = new Float64Array(this.stacks.symbol.length);

		for (let entry = 0; entry < value.length && firstCell[entry] < to; entry++) {
			const inside = Math.min(firstCell[entry] + cells[entry], to) - Math.max(firstCell[entry], from);
			if (inside > 0 && lane[entry] >= fromLane && lane[entry] < toLane) selves[node[entry]] += (value[entry] * inside) / cells[entry];
		}
		return selves;
	}

	/**
	 * The nodes that have any value, in the form of GraphData.
	 * @param {Float64Array[]} sides self values by node
	 */
	nodesOf(sides) {
		const { symbol, parent } = this.stacks;
		const isKept = new Uint8Array(symbol.length);
		const depth = new Int32Array(symbol.length);
		let count = 0;

		for (const selves of sides) for (let id = 1; id < symbol.length; id++) if (selves[id]) isKept[id] = 1;
		for (let id = symbol.length - 1; id > 0; id--) {
			isKept[parent[id]] |= isKept[id];
			count += isKept[id];
		}

		const nodes = new Float64Array(count * (2 + sides.length));
		for (let id = 1, at = 0, last = 0; id < symbol.length; id++) {
			if (!isKept[id]) continue;
			depth[id] = depth[parent[id]] + 1;
			nodes[at++] = symbol[id];
			nodes[at++] = depth[last] + 1 - depth[id];
			for (let side = 0; side < sides.length; side++) nodes[at++] = sides[side][id];
			last = id;
		}
		return nodes;
	}

	/**
	 * The graph of one range, or of the second against the first, by rate; and their totals.
	 * @param {CellRange[]} ranges
	 * @returns {{graph: GraphData, totals: number[]}}
	 */
	graphOf(ranges) {
		const sides = ranges.map((range) => this.selves(range));
		const totals = sides.map((selves) => selves.reduce((sum, self) => sum + self, 0));
		const nodes = this.nodesOf(sides.reverse());
		if (ranges.length < 2) return { graph: { ...this.graph, nodes, legend: this.graph.legend.map((entry) => ({ ...entry, self: 0 })) }, totals };

		const { colors, legend, step, noiseLimit, noiseShades } = this.times.diff;
		const [first, second] = ranges;
		const scale = (second.to - second.from) / (first.to - first.from);
		const diff = { ofShares: false, scale, beforeWhole: totals[0], afterWhole: totals[1], beforeStep: step, afterStep: step, noiseLimit, noiseShades };
		return { graph: { ...this.graph, nodes, colors, legend, diff }, totals };
	}
}
