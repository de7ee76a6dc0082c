// The data of a graph, and what is computed from it. Trees are flat arrays in depth-first order,
// with the root of all at 0, so nothing recurses. assets.c joins these files into one script.
/* global unpackNumbers, Names */
/* exported readGraphData, decodeStacks, Tree, Matches */

/**
 * @typedef {object} DiffData
 * @property {boolean} ofShares whether shares are compared, rather than counts or rates
 * @property {number} scale what BEFORE is multiplied by
 * @property {number} afterWhole what percentages are of
 * @property {number} beforeWhole
 * @property {number} afterStep what one sample adds to a value
 * @property {number} beforeStep
 * @property {number[]} [dispersions] with several runs, what multiplies the variance: the root's, then by symbol
 * @property {number} noiseLimit in standard errors
 * @property {number} noiseShades
 *
 * @typedef {object} GraphData
 * @property {string} title
 * @property {string} subtitle
 * @property {string} caption
 * @property {string} unit
 * @property {number} width 0 to fit the window
 * @property {number} rowHeight
 * @property {number} minWidth
 * @property {number} minShare
 * @property {number} longestRun
 * @property {boolean} inverted
 * @property {boolean} reversed
 * @property {DiffData} [diff]
 * @property {string[]} colors
 * @property {Float64Array} symbolColors
 * @property {number[]} [stateMarks] in a graph coloured by state, the symbol that marks each, or -1
 * @property {Float64Array} managed by symbol, 1 if "Managed" keeps it; empty if there is no managed code
 * @property {{meaning: string, color: string, self: number}[]} legend
 * @property {Names} names by symbol; symbols are numbered in the order of their names
 * @property {Float64Array} places in fours: symbol, module, file, line
 * @property {string[]} paths of those modules and files
 * @property {Float64Array} nodes for each: symbol, rows back from the last, self, and in a diff BEFORE's
 *
 * @typedef {object} Stacks
 * @property {ArrayLike<number>} symbol
 * @property {ArrayLike<number>} parent
 * @property {ArrayLike<number>} after self values
 * @property {ArrayLike<number>} before
 */

const NO_SYMBOL = -1;
const [RUNNING, BLOCKED, , WAKER] = [0, 1, 2, 3];

/**
 * @param {string} text what data.c writes
 * @returns {GraphData}
 */
function readGraphData(text) {
	const data = JSON.parse(text);
	for (const key of ["symbolColors", "managed", "places", "nodes"]) data[key] = unpackNumbers(data[key]);
	return { ...data, names: new Names(data.names) };
}

/**
 * @param {GraphData} data
 * @returns {Stacks}
 */
function decodeStacks({ nodes, diff }) {
	const step = diff ? 4 : 3;
	const count = 1 + nodes.length / step;
	const symbol = new Int32Array(count);
	const parent = new Int32Array(count);
	const after = new Float64Array(count);
	const before = new Float64Array(count);

	symbol[0] = NO_SYMBOL;
	for (let id = 1, at = 0; id < count; id++, at += step) {
		let caller = id - 1;
		for (let back = nodes[at + 1]; back > 0; back--) caller = parent[caller];
		symbol[id] = nodes[at];
		parent[id] = caller;
		after[id] = nodes[at + 2];
		if (diff) before[id] = nodes[at + 3];
	}
	return { symbol, parent, after, before };
}

/** The boxes of a graph: stacks with their totals and places, and long runs folded. */
class Tree {
	/**
	 * @param {Stacks} stacks
	 * @param {GraphData} data
	 */
	constructor(stacks, data) {
		const room = stacks.symbol.length;
		this.data = data;
		this.count = 0;
		this.symbol = new Int32Array(room);
		this.parent = new Int32Array(room);
		this.row = new Int32Array(room);
		this.repeats = new Int32Array(room);
		/** A box's descendants are the boxes after it, up to this one. */
		this.end = new Int32Array(room);
		this.selfAfter = new Float64Array(room);
		this.selfBefore = new Float64Array(room);
		this.foldRuns(stacks);

		this.after = this.selfAfter.slice();
		this.before = this.selfBefore.slice();
		for (let id = this.count - 1; id > 0; id--) {
			const parent = this.parent[id];
			this.after[parent] += this.after[id];
			this.before[parent] += this.before[id];
			this.end[parent] = Math.max(this.end[parent], this.end[id]);
		}
		this.beforeScale = data.diff?.scale ?? 1;
		this.states = data.stateMarks && this.findStates(data.stateMarks);

		/** In the unit of weight(). */
		this.x = new Float64Array(room);
		this.largestChange = Math.abs(this.change(0));
		const taken = new Float64Array(room);
		for (let id = 1; id < this.count; id++) {
			const parent = this.parent[id];
			this.x[id] = this.x[parent] + taken[parent];
			taken[parent] += this.weight(id);
			this.largestChange = Math.max(this.largestChange, Math.abs(this.change(id)));
		}
	}

	/**
	 * As states.c does.
	 * @param {number[]} marks
	 */
	findStates(marks) {
		const states = new Uint8Array(this.count);
		const totals = new Float64Array(this.count * WAKER);
		for (let id = 1; id < this.count; id++)
			states[id] = Math.max(marks.indexOf(this.symbol[id]), 0) || states[this.parent[id]];
		for (let id = this.count - 1; id > 0; id--) {
			const own = id * WAKER;
			let most = RUNNING;
			totals[own + (states[id] === WAKER ? BLOCKED : states[id])] += this.selfAfter[id];
			for (let state = 0; state < WAKER; state++) {
				totals[this.parent[id] * WAKER + state] += totals[own + state];
				if (totals[own + state] > totals[own + most]) most = state;
			}
			states[id] ||= most;
		}
		return states;
	}

	/** @param {Stacks} stacks */
	foldRuns({ symbol, parent, after, before }) {
		const childCount = new Int32Array(symbol.length);
		for (let id = 1; id < symbol.length; id++) childCount[parent[id]]++;
		/** @param {number} id */
		const equalsNext = (id) =>
			childCount[id] === 1 && symbol[id + 1] === symbol[id] && !after[id] && !before[id];

		const boxOf = new Int32Array(symbol.length);
		for (let id = 0; id < symbol.length; id++) {
			const box = this.count++;
			let last = id;
			while (equalsNext(last)) last++;
			if (last - id < this.data.longestRun) last = id;

			this.symbol[box] = symbol[id];
			this.parent[box] = boxOf[parent[id]];
			this.row[box] = id ? this.row[this.parent[box]] + 1 : 0;
			this.repeats[box] = last - id + 1;
			this.end[box] = box + 1;
			this.selfAfter[box] = after[last];
			this.selfBefore[box] = before[last];
			boxOf[last] = box;
			id = last;
		}
	}

	/** @param {number} id */
	name(id) {
		return id ? this.data.names.of(this.symbol[id]) : "all";
	}

	/** @param {number} id */
	suffix(id) {
		return this.repeats[id] > 1 ? ` \u00d7${this.repeats[id]}` : "";
	}

	/** @param {number} id */
	weight(id) {
		return this.after[id] + this.before[id] * this.beforeScale;
	}

	/** @param {number} id */
	change(id) {
		const change = this.after[id] - this.before[id] * this.beforeScale;
		return Math.abs(change) > this.weight(id) * 1e-12 ? change : 0;
	}

	/**
	 * @param {number} outer
	 * @param {number} id
	 */
	holds(outer, id) {
		return outer <= id && id < this.end[outer];
	}

	/** @param {number} id */
	children(id) {
		const children = [];
		for (let child = id + 1; child < this.end[id]; child = this.end[child]) children.push(child);
		return children;
	}

	/**
	 * Whether most of the rows up to this box repeat a function.
	 * @param {number} id
	 */
	isMostlyRecursion(id) {
		const symbols = new Set();
		for (let at = id; at; at = this.parent[at]) symbols.add(this.symbol[at]);
		return 2 * symbols.size < this.row[id];
	}

	/**
	 * The test of profile/diff/diff.c.
	 * @param {number} id
	 * @param {DiffData} diff
	 */
	isBeyondNoise(id, { ofShares, scale, afterWhole, beforeWhole, afterStep, beforeStep, dispersions, noiseLimit }) {
		const count = this.after[id] / afterStep + this.before[id] / beforeStep;
		let variance = count * afterStep * beforeStep * scale;
		if (ofShares) variance *= 1 - count / (afterWhole / afterStep + beforeWhole / beforeStep);
		else if (scale === 1) variance = this.after[id] * afterStep + this.before[id] * beforeStep;
		variance *= dispersions?.[id && this.symbol[id] + 1] ?? 1;
		return variance > 0 && Math.abs(this.change(id)) > noiseLimit * Math.sqrt(variance);
	}

	/** @param {number} id */
	color(id) {
		const { diff, colors, symbolColors } = this.data;
		const offset = this.states ? (this.states[id] * (colors.length - 1)) / (WAKER + 1) : 0;
		if (!diff) return colors[id && symbolColors[this.symbol[id]] + offset];

		const shades = (colors.length - 1) / 2;
		const change = this.change(id);
		const strength = change && Math.sqrt(Math.abs(change) / this.largestChange);
		const shade = this.isBeyondNoise(id, diff)
			? diff.noiseShades + 1 + Math.ceil(strength * (shades - diff.noiseShades - 1))
			: Math.ceil(strength * diff.noiseShades);
		return colors[shades + Math.sign(change) * shade];
	}
}

/** What a search finds, whether it is drawn or not. */
class Matches {
	/**
	 * @param {Tree} tree
	 * @param {RegExp} pattern
	 */
	constructor(tree, pattern) {
		/** @type {Tree} */
		this.tree = tree;
		this.bySymbol = tree.data.names.test(pattern);

		/** By box: how much of it passes through a match in it or beyond it. Each sample counts once. */
		this.after = new Float64Array(tree.count);
		this.before = new Float64Array(tree.count);
		for (let id = tree.count - 1; id > 0; id--) {
			if (this.has(id)) {
				this.after[id] = tree.after[id];
				this.before[id] = tree.before[id];
			}
			this.after[tree.parent[id]] += this.after[id];
			this.before[tree.parent[id]] += this.before[id];
		}

		/** @type {number[]} The matches that lie in no other, widest first. */
		this.outermost = [];
		for (let id = 1; id < tree.count; id = this.has(id) ? tree.end[id] : id + 1)
			if (this.has(id)) this.outermost.push(id);
		this.outermost.sort((a, b) => tree.weight(b) - tree.weight(a));
	}

	/** @param {number} id */
	has(id) {
		return id > 0 && this.bySymbol[this.tree.symbol[id]];
	}

	/** @param {number} id */
	liesIn(id) {
		return this.after[id] + this.before[id] > 0;
	}
}
