// Draws the boxes. Only the rows near the visible ones are in the document, and thin boxes share
// a few paths for each colour, so the cost follows the size of the window and not of the profile.
/* global Labeller */
/* exported Picture, svgElement */

const MATCH_COLOR = "#ee6fe0";
const ELEMENT_BUDGET = 600;
const ALWAYS_AN_ELEMENT = 20;
const NARROWEST_WITH_GAP = 4;
const BOX_GAP = 0.6;
const LABEL_PADDING = 4;
const SPARE_ROWS = 12;
const CALLER_ROWS = 4;
const TILE_SIZE = 512;

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {number} zoom the box that fills the width
 * @property {boolean} inverted
 * @property {Matches | null} matches
 */

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 */
function svgElement(tag, attributes = {}) {
	const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
	for (const name in attributes) element.setAttribute(name, String(attributes[name]));
	return element;
}

class Picture {
	/**
	 * @param {HTMLElement} scroller
	 * @param {SVGSVGElement} graph gives the font
	 * @param {Scene} scene
	 */
	constructor(scroller, graph, scene) {
		const fontSize = Number(graph.getAttribute("font-size"));
		const fontFamily = graph.getAttribute("font-family") ?? "";

		this.scroller = scroller;
		this.scene = scene;
		this.rowHeight = scene.tree.data.rowHeight;
		this.labeller = new Labeller(fontSize, fontFamily);
		this.boxes = svgElement("g", { class: "fa-boxes", fill: "#1b1f26", "font-size": fontSize });
		this.outline = svgElement("rect", { class: "fa-outline", rx: 2 });
		this.svg = svgElement("svg", { class: "fa-picture", height: 0, "font-family": fontFamily });
		this.svg.append(this.boxes, this.outline);
		scroller.append(this.svg);

		this.width = 0;
		this.height = 0;
		this.rowCount = 0;
		this.isTallByRecursion = false;
		this.drawnRows = { first: 0, last: -1 };
		scroller.addEventListener("scroll", () => {
			const { first, last } = this.visibleRows();
			if (first < this.drawnRows.first || last > this.drawnRows.last) this.draw();
		});
	}

	/** The weight of the thinnest box that is drawn when `zoom` fills the width. */
	leastWeight(zoom = this.scene.zoom) {
		const { tree } = this.scene;
		return tree.weight(zoom) * Math.max(tree.data.minWidth / (this.width || 1), tree.data.minShare);
	}

	/** @param {number} zoom */
	deepestBox(zoom) {
		const { tree } = this.scene;
		const least = this.leastWeight(zoom);
		let deepest = zoom;
		for (let id = zoom; id < tree.end[zoom]; ) {
			const isDrawn = tree.weight(id) >= least;
			if (isDrawn && tree.row[id] > tree.row[deepest]) deepest = id;
			id = isDrawn ? id + 1 : tree.end[id];
		}
		return deepest;
	}

	/**
	 * Shows the scene, keeping the distance scrolled from the root.
	 * @param {Scene} scene
	 * @param {(pixels: number) => number} makeRoom asks for a height, and returns what there is
	 * @param {boolean} isRefresh the same view of newer samples, which stays where it was
	 */
	show(scene, makeRoom, isRefresh) {
		const { scroller } = this;
		const isOtherTree = scene.tree !== this.scene.tree && !isRefresh;
		const fromRoot = isOtherTree ? 0 : this.scrolledFromRoot();
		const hasMoved = isOtherTree || (scene.zoom !== this.scene.zoom && !isRefresh);

		this.scene = scene;
		this.width = this.svg.clientWidth;
		// A graph that fits does not shrink when zoomed, so its rows stay under the pointer.
		const wholeRows = scene.tree.row[this.deepestBox(0)] + 1;
		const rowsInView = Math.floor(makeRoom(wholeRows * this.rowHeight) / this.rowHeight);
		const deepest = this.deepestBox(scene.zoom);
		const zoomedRows = scene.tree.row[deepest] + 1;
		this.rowCount = Math.max(zoomedRows, Math.min(wholeRows, rowsInView));
		this.isTallByRecursion = zoomedRows > rowsInView && scene.tree.isMostlyRecursion(deepest);
		this.svg.style.height = `${this.rowCount * this.rowHeight}px`;
		this.width = this.svg.clientWidth;
		scroller.scrollTop = scene.inverted ? fromRoot : this.scrollRange() - fromRoot;
		if (hasMoved || (scroller.clientHeight !== this.height && !isRefresh))
			this.reveal(scene.zoom, rowsInView - 1 - CALLER_ROWS);
		this.height = scroller.clientHeight;
		this.draw();
	}

	scrollRange() {
		return this.scroller.scrollHeight - this.scroller.clientHeight;
	}

	scrolledFromRoot() {
		const { scrollTop } = this.scroller;
		return this.scene.inverted ? scrollTop : this.scrollRange() - scrollTop;
	}

	/**
	 * Scrolls until the box is in view, with some rows beyond it.
	 * @param {number} id
	 * @param {number} rowsBeyond
	 */
	reveal(id, rowsBeyond = 0) {
		const { scroller } = this;
		const row = this.scene.tree.row[id];
		for (const wanted of [row + rowsBeyond, row]) {
			const top = this.rowTop(wanted);
			const least = top + this.rowHeight - scroller.clientHeight;
			scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
		}
	}

	/** @param {number} row */
	rowTop(row) {
		return (this.scene.inverted ? row : this.rowCount - 1 - row) * this.rowHeight;
	}

	/** @param {number} y */
	rowAt(y) {
		const fromTop = Math.floor(y / this.rowHeight);
		return this.scene.inverted ? fromTop : this.rowCount - 1 - fromTop;
	}

	visibleRows() {
		const { scrollTop, clientHeight } = this.scroller;
		const ends = [this.rowAt(scrollTop), this.rowAt(scrollTop + clientHeight)];
		return { first: Math.min(...ends), last: Math.max(...ends) };
	}

	/** @param {number} id the zoomed box, or one of its callers or callees */
	place(id) {
		const { tree, zoom } = this.scene;
		const scale = this.width / tree.weight(zoom);
		const y = this.rowTop(tree.row[id]);
		if (id <= zoom) return { x: 0, y, width: this.width };
		return { x: (tree.x[id] - tree.x[zoom]) * scale, y, width: tree.weight(id) * scale };
	}

	/**
	 * The box under the pointer, or -1.
	 * @param {MouseEvent} event
	 */
	boxAt({ clientX, clientY }) {
		const { tree, zoom } = this.scene;
		const bounds = this.svg.getBoundingClientRect();
		const row = this.rowAt(((clientY - bounds.top) / bounds.height) * this.rowCount * this.rowHeight);
		const x = tree.x[zoom] + ((clientX - bounds.left) / bounds.width) * tree.weight(zoom);
		let id = zoom;

		while (id && tree.row[id] > row) id = tree.parent[id];
		while (tree.row[id] < row) {
			const end = tree.end[id];
			for (id++; id < end && tree.x[id] + tree.weight(id) <= x; ) id = tree.end[id];
			if (id >= end || tree.weight(id) < this.leastWeight()) return -1;
		}
		return id;
	}

	/** @param {number} id or -1 for none */
	mark(id) {
		const { x, y, width } = id < 0 ? { x: 0, y: 0, width: 0 } : this.place(id);
		const attributes = { x, y, width: id < 0 ? 0 : Math.max(width, 1), height: this.rowHeight - 1 };
		for (const [name, value] of Object.entries(attributes))
			this.outline.setAttribute(name, String(value));
	}

	/** The boxes in the rows to draw, and those too thin to draw that hold a match. */
	collect() {
		const { tree, zoom, matches } = this.scene;
		const { first, last } = this.drawnRows;
		const least = this.leastWeight();
		const shown = [];
		const hidingMatches = [];

		for (let id = zoom; id; ) {
			id = tree.parent[id];
			if (tree.row[id] >= first && tree.row[id] <= last) shown.push(id);
		}
		for (let id = zoom; id < tree.end[zoom]; ) {
			const isDrawn = tree.weight(id) >= least;
			if (tree.row[id] >= first) {
				if (isDrawn) shown.push(id);
				else if (matches?.liesIn(id)) hidingMatches.push(id);
			}
			id = isDrawn && tree.row[id] < last ? id + 1 : tree.end[id];
		}
		return { shown, hidingMatches };
	}

	draw() {
		const { tree, zoom, matches } = this.scene;
		const { first, last } = this.visibleRows();
		this.drawnRows = { first: first - SPARE_ROWS, last: last + SPARE_ROWS };

		const { shown, hidingMatches } = this.collect();
		const scale = this.width / tree.weight(zoom);
		const leastElement = shown.length > ELEMENT_BUDGET ? ALWAYS_AN_ELEMENT / scale : 0;
		const elements = document.createDocumentFragment();
		const slivers = [];
		for (const id of shown) {
			if (tree.weight(id) >= leastElement) elements.append(this.element(id));
			else if (matches?.has(id)) hidingMatches.push(id);
			else slivers.push(id);
		}
		hidingMatches.sort((a, b) => a - b);
		elements.append(...this.paths(slivers, (id) => tree.color(id)));
		elements.append(...this.paths(hidingMatches, () => MATCH_COLOR));
		this.boxes.replaceChildren(elements);
	}

	/** @param {number} id */
	element(id) {
		const { tree, zoom, matches } = this.scene;
		const { x, y, width } = this.place(id);
		const height = this.rowHeight - 1;
		const fill = matches?.has(id) ? MATCH_COLOR : tree.color(id);
		const group = svgElement("g", { "aria-label": tree.name(id) + tree.suffix(id) });

		if (id < zoom) group.classList.add("fa-caller");
		if (matches?.has(id)) group.classList.add("fa-match");
		group.append(svgElement("rect", { x, y, width: width - Math.min(BOX_GAP, width / 5), height, rx: 2, fill }));

		const { size } = this.labeller;
		const room = this.rowHeight < size ? 0 : width - 1.5 * LABEL_PADDING;
		const label = this.labeller.fit(tree.name(id), tree.suffix(id), room);
		if (label) {
			const baseline = y + Math.round(height / 2 + 0.33 * size);
			group.appendChild(svgElement("text", { x: x + LABEL_PADDING, y: baseline })).append(label);
		}
		return group;
	}

	/**
	 * Each box is a stroke as thick as a row, on whole pixels: smoothing them would take most of a zoom.
	 * A browser goes through a whole path for each tile that it touches, so no path spans many.
	 * @param {number[]} ids in order
	 * @param {(id: number) => string} colorOf
	 */
	paths(ids, colorOf) {
		const { first, last } = this.drawnRows;
		const height = this.rowHeight - 1;
		const paintedTo = new Float64Array(last - first + 1);
		const tilesAcross = Math.ceil(this.width / TILE_SIZE);
		/** @type {Map<string, string[]>} by colour, and then by tile */
		const strokes = new Map();

		for (const id of ids) {
			const { x, y, width } = this.place(id);
			const row = this.scene.tree.row[id] - first;
			if (Math.max(Math.round(x + width), Math.round(x) + 1) <= paintedTo[row]) continue;

			const start = Math.min(Math.max(Math.round(x), paintedTo[row]), this.width - 1);
			const end = Math.max(Math.round(x + width), start + 1);
			const length = end - start - Number(end - start >= NARROWEST_WITH_GAP);
			const tile = Math.floor((row * this.rowHeight) / TILE_SIZE) * tilesAcross + Math.floor(start / TILE_SIZE);
			const color = colorOf(id);
			const tiles = strokes.get(color) ?? [];
			if (!tiles.length) strokes.set(color, tiles);
			tiles[tile] = `${tiles[tile] ?? ""}M${start} ${y + height / 2}h${length}`;
			paintedTo[row] = end;
		}
		return [...strokes].flatMap(([stroke, tiles]) =>
			tiles.flatMap((d) => svgElement("path", { stroke, "stroke-width": height, d })),
		);
	}
}
