// Makes other stacks of a graph's own, as profile/reshape.c does for the options of the same names.
/* global NO_SYMBOL */
/* exported reverseStacks, managedStacks, foldedStacks */

const MAX_REVERSED_NODES = 5e6;
const MAX_REVERSING_STEPS = 1e8;
const LONGEST_CYCLE = 64;

/**
 * Merges the stacks from their leaves, or returns null if that would exhaust the browser.
 * @param {Stacks} from
 * @returns {Stacks | null}
 */
function reverseStacks(from) {
	const to = { symbol: [NO_SYMBOL], parent: [0], after: [0], before: [0] };
	/**
	 * @param {number} symbol
	 * @param {number} parent
	 */
	const addNode = (symbol, parent) => {
		to.parent.push(parent);
		to.after.push(0);
		to.before.push(0);
		return to.symbol.push(symbol) - 1;
	};
	// By leaf: how far towards its root each stack has been taken.
	const cursor = Int32Array.from(from.symbol, (_, id) => id);
	const leaves = [...cursor].filter((id) => from.after[id] || from.before[id]);
	const pending = [{ symbol: NO_SYMBOL, parent: 0, leaves }];
	let steps = 0;

	for (let next; (next = pending.pop()); ) {
		let id = next.symbol === NO_SYMBOL ? 0 : addNode(next.symbol, next.parent);
		if (next.leaves.length === 1) {
			const [leaf] = next.leaves;
			for (; cursor[leaf]; cursor[leaf] = from.parent[cursor[leaf]])
				id = addNode(from.symbol[cursor[leaf]], id);
		}
		steps += next.leaves.length;
		if (id > MAX_REVERSED_NODES || steps > MAX_REVERSING_STEPS) return null;

		/** @type {Map<number, number[]>} */
		const callers = new Map();
		for (const leaf of next.leaves) {
			const at = cursor[leaf];
			if (at) {
				const group = callers.get(from.symbol[at]);
				if (group) group.push(leaf);
				else callers.set(from.symbol[at], [leaf]);
				cursor[leaf] = from.parent[at];
			} else {
				to.after[id] += from.after[leaf];
				to.before[id] += from.before[leaf];
			}
		}
		const lastFirst = [...callers].sort(([a], [b]) => b - a);
		for (const [symbol, group] of lastFirst) pending.push({ symbol, parent: id, leaves: group });
	}
	return to;
}

/**
 * Merges the stacks anew, frame by frame.
 * @param {Stacks} from
 * @param {(to: Stacks, caller: number, symbol: number) => number} shortcut the node of `to` that a
 *   frame leads to, or -1 to stand it on its caller
 * @returns {Stacks}
 */
function rewriteStacks(from, shortcut) {
	const room = from.symbol.length;
	/** @param {number} size */
	const allocate = (size) => ({
		symbol: new Int32Array(size).fill(NO_SYMBOL),
		parent: new Int32Array(size),
		after: new Float64Array(size),
		before: new Float64Array(size),
	});
	const merged = allocate(room);
	const copyOf = new Int32Array(room);
	/** @type {(Map<number, number> | undefined)[]} by node, and then by symbol */
	const children = [undefined];

	for (let id = 1; id < room; id++) {
		const caller = copyOf[from.parent[id]];
		const symbol = from.symbol[id];
		let node = shortcut(merged, caller, symbol);
		if (node < 0) {
			const siblings = (children[caller] ??= new Map());
			node = siblings.get(symbol) ?? children.push(undefined) - 1;
			siblings.set(symbol, node);
			merged.symbol[node] = symbol;
			merged.parent[node] = caller;
		}
		copyOf[id] = node;
		merged.after[node] += from.after[id];
		merged.before[node] += from.before[id];
	}

	const ordered = allocate(children.length);
	const placeOf = new Int32Array(children.length);
	const pending = [0];
	for (let id = 0, node; (node = pending.pop()) !== undefined; id++) {
		placeOf[node] = id;
		ordered.symbol[id] = merged.symbol[node];
		ordered.parent[id] = placeOf[merged.parent[node]];
		ordered.after[id] = merged.after[node];
		ordered.before[id] = merged.before[node];
		for (const [, child] of [...(children[node] ?? [])].sort(([a], [b]) => b - a)) pending.push(child);
	}
	return ordered;
}

/**
 * @param {Stacks} from
 * @param {GraphData} data
 */
function managedStacks(from, { managed }) {
	return rewriteStacks(from, (_, caller, symbol) => (managed[symbol] ? -1 : caller));
}

/**
 * Drops each repeat of a cycle. The caller has none in it, so a new one can only end at this frame.
 * @param {Stacks} from
 */
function foldedStacks(from) {
	return rewriteStacks(from, ({ symbol, parent }, caller, pushed) => {
		for (let earlier = caller, length = 1; earlier && length <= LONGEST_CYCLE; earlier = parent[earlier], length++) {
			if (symbol[earlier] !== pushed) continue;

			let second = caller;
			for (let first = parent[earlier]; second !== earlier && symbol[first] === symbol[second]; first = parent[first])
				second = parent[second];
			if (second === earlier) return earlier;
		}
		return -1;
	});
}
