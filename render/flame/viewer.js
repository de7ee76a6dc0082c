// Puts a viewer in the place of a still picture, and turns clicks, keys and the URL into its state.
/* global readGraphData, decodeStacks, reverseStacks, Tree, Matches, Picture, Panels, svgElement */

const LEAST_INLINE_HEIGHT = 130;
const MOST_INLINE_HEIGHT = 640;

/**
 * @typedef {object} State
 * @property {number} zoom
 * @property {string} search
 * @property {boolean} flip from how the graph was written
 * @property {boolean} reverse likewise
 */

/**
 * A search without capitals ignores case.
 * @param {string} text
 */
function compileSearch(text) {
	try {
		return new RegExp(text, /\p{Lu}/u.test(text) ? "" : "i");
	} catch {
		return null;
	}
}

/** @returns {State} */
function stateFromAddress() {
	const fields = new URLSearchParams(location.hash.slice(1));
	return {
		zoom: Number(fields.get("zoom")),
		search: fields.get("search") ?? "",
		flip: fields.has("flip"),
		reverse: fields.has("reverse"),
	};
}

/**
 * @param {State} state
 * @param {boolean} isStep whether the browser's Back button should undo it
 */
function stateToAddress(state, isStep) {
	const fields = new URLSearchParams();
	for (const [name, value] of Object.entries(state))
		if (value) fields.set(name, value === true ? "1" : String(value));

	const address = location.href.split("#")[0] + (String(fields) && `#${fields}`);
	if (address === location.href) return;
	try {
		history[isStep ? "pushState" : "replaceState"](null, "", address);
	} catch {
		// A sandboxed frame has no history of its own, and the graph works without one.
	}
}

class Viewer {
	/**
	 * @param {SVGSVGElement} svg
	 * @param {GraphData} data
	 * @param {Partial<State>} initial
	 */
	constructor(svg, data, initial) {
		this.svg = svg;
		this.data = data;
		// A graph inside a page leaves the page's address, keys and size alone.
		this.isDocument = svg.parentNode === document;
		this.stacks = decodeStacks(data);
		this.forward = new Tree(this.stacks, data);
		/** @type {Tree | null | undefined} null if it is too large */
		this.backward = undefined;
		/** @type {State} */
		this.state = { zoom: 0, search: "", flip: false, reverse: false };
		/** @type {Scene} */
		this.scene = { tree: this.forward, zoom: 0, inverted: data.inverted, matches: null };
		this.selected = -1;

		this.panels = new Panels(this.forward, (zoom) => this.go({ zoom }));
		this.picture = new Picture(this.panels.scroller, svg, this.scene);
		this.mount();
		this.listenToControls();
		this.listenToPointer();
		this.show(this.isDocument ? stateFromAddress() : { ...this.state, ...initial });
		this.followSize();
		if (this.isDocument) addEventListener("popstate", () => this.show(stateFromAddress()));
	}

	mount() {
		const { svg } = this;
		const frame = svgElement("foreignObject", { width: "100%", height: "100%" });

		frame.append(this.panels.root);
		svg.querySelector(".fa-still")?.remove();
		svg.removeAttribute("viewBox");
		svg.classList.add("fa-live");
		svg.style.width = this.data.width ? `${this.data.width}px` : "100%";
		if (this.isDocument) svg.style.height = "100%";
		else svg.querySelector(":scope > title")?.remove();
		svg.append(frame);
	}

	followSize() {
		const { root } = this.panels;
		const measure = () => `${root.clientWidth} ${root.clientHeight}`;
		let size = measure();

		// A frame later, since showing may change the size that is being observed.
		new ResizeObserver(() =>
			requestAnimationFrame(() => {
				if (size === measure()) return;
				size = measure();
				this.show(this.state);
			}),
		).observe(root);
	}

	/**
	 * Returns the height that the rows can have.
	 * @param {number} wanted
	 */
	makeRoom(wanted) {
		const fixed = this.panels.fixedHeight();
		if (!this.isDocument) {
			const rows = Math.min(Math.max(wanted, LEAST_INLINE_HEIGHT), MOST_INLINE_HEIGHT);
			this.svg.style.height = `var(--flameagent-height, ${fixed + rows}px)`;
		}
		return this.panels.root.clientHeight - fixed;
	}

	get leafFirst() {
		return this.data.reversed !== this.state.reverse;
	}

	/** @param {boolean} reverse */
	treeFor(reverse) {
		if (reverse && this.backward === undefined) {
			const stacks = reverseStacks(this.stacks);
			this.backward = stacks && new Tree(stacks, this.data);
		}
		return (reverse && this.backward) || this.forward;
	}

	/** @param {State} wanted */
	show({ zoom, search, flip, reverse }) {
		const tree = this.treeFor(reverse);
		let { matches } = this.scene;
		let problem = "";

		if (search !== this.state.search || tree !== this.scene.tree) {
			const pattern = search && compileSearch(search);
			matches = pattern ? new Matches(tree, pattern) : null;
		}
		if (search && !matches) problem = "Not a valid regular expression";
		if (reverse && !this.backward) problem = "Too large to reverse here; use --reverse";
		if (!(Number.isInteger(zoom) && zoom > 0 && zoom < tree.count)) zoom = 0;

		this.state = { zoom, search, flip, reverse: tree !== this.forward };
		this.scene = { tree, zoom, matches, inverted: this.data.inverted !== flip };
		if (this.panels.search.value !== search) this.panels.search.value = search;
		this.panels.update(this.scene, this.leafFirst, problem);
		this.picture.show(this.scene, (wanted) => this.makeRoom(wanted));
		this.select(-1);
	}

	/** @param {Partial<State>} change */
	go(change, isStep = true) {
		this.show({ ...this.state, ...change });
		if (this.isDocument) stateToAddress(this.state, isStep);
		this.svg.dispatchEvent(new CustomEvent("flameagent-change", { bubbles: true, detail: { ...this.state } }));
		// The control that was used may be gone or disabled now, and the keys would go with it.
		if (document.activeElement !== this.panels.search) this.panels.root.focus({ preventScroll: true });
	}

	/**
	 * @param {number} id or -1 for none
	 * @param {MouseEvent} [pointer]
	 */
	select(id, pointer) {
		this.selected = id;
		this.picture.mark(id);
		this.panels.describe(this.scene, id, this.leafFirst, pointer);
	}

	/** @param {1 | -1} step */
	visitMatch(step) {
		const places = this.scene.matches?.outermost ?? [];
		const at = places.indexOf(this.state.zoom);
		const zoom = places.at(at < 0 ? Math.min(step, 0) : (at + step) % places.length);
		if (zoom === undefined) return;
		this.go({ zoom }, at < 0);
		this.select(zoom);
	}

	/**
	 * The box that an arrow key leads to, if there is one.
	 * @param {string} key
	 * @returns {number | undefined}
	 */
	neighbour(key) {
		const { tree, zoom, inverted } = this.scene;
		const id = this.selected;
		const least = this.picture.leastWeight();
		/** @param {number} parent */
		const shownChildren = (parent) =>
			tree
				.children(parent)
				.filter((child) => (parent < zoom ? tree.holds(child, zoom) : tree.weight(child) >= least));

		if (id < 0) return zoom;
		if (key === (inverted ? "ArrowUp" : "ArrowDown")) return tree.parent[id];
		if (key === (inverted ? "ArrowDown" : "ArrowUp"))
			return shownChildren(id).sort((a, b) => tree.weight(b) - tree.weight(a))[0];

		const siblings = id ? shownChildren(tree.parent[id]) : [];
		return siblings[siblings.indexOf(id) + (key === "ArrowLeft" ? -1 : 1)];
	}

	/** @param {string} key */
	move(key) {
		const id = this.neighbour(key);
		if (id === undefined) return;
		this.picture.reveal(id);
		this.select(id);
	}

	/** @param {number} zoom or -1 for none */
	zoomAndSelect(zoom) {
		if (zoom < 0) return;
		this.go({ zoom });
		this.select(zoom);
	}

	/**
	 * @param {KeyboardEvent} event
	 * @returns {(() => void) | undefined}
	 */
	actionFor({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
		const { panels, state } = this;
		const startSearch = () => {
			panels.search.focus();
			panels.search.select();
		};

		if (ctrlKey || metaKey || altKey) return key === "f" && !altKey ? startSearch : undefined;
		if (target === panels.search) {
			if (key === "Enter") return () => this.visitMatch(shiftKey ? -1 : 1);
			if (key !== "Escape") return undefined;
			return () => {
				panels.search.blur();
				this.go({ search: "" }, false);
			};
		}
		if (key.startsWith("Arrow")) return () => this.move(key);
		if (key === "Enter" && target instanceof HTMLButtonElement) return undefined;
		return {
			"/": startSearch,
			n: () => this.visitMatch(shiftKey ? -1 : 1),
			f: () => panels.flip.click(),
			r: () => panels.reverse.click(),
			escape: () => panels.reset.click(),
			enter: () => this.zoomAndSelect(this.selected),
			backspace: () => this.zoomAndSelect(this.scene.tree.parent[state.zoom]),
		}[key.toLowerCase()];
	}

	listenToControls() {
		const { search, previous, next, flip, reverse, reset, root } = this.panels;

		search.addEventListener("input", () => this.go({ search: search.value }, false));
		previous.addEventListener("click", () => this.visitMatch(-1));
		next.addEventListener("click", () => this.visitMatch(1));
		flip.addEventListener("click", () => this.go({ flip: !this.state.flip }));
		reverse.addEventListener("click", () => this.go({ reverse: !this.state.reverse, zoom: 0 }));
		reset.addEventListener("click", () => this.go({ zoom: 0, search: "" }));
		(this.isDocument ? document : root).addEventListener("keydown", (event) => {
			const action = this.actionFor(/** @type {KeyboardEvent} */ (event));
			// A notebook would take what is typed into the search box for its own shortcuts.
			if (action || event.target === search) event.stopPropagation();
			if (!action) return;
			event.preventDefault();
			action();
		});
	}

	listenToPointer() {
		const { picture } = this;

		picture.svg.addEventListener("mousemove", (event) => this.select(picture.boxAt(event), event));
		picture.svg.addEventListener("mouseleave", () => this.select(-1));
		picture.svg.addEventListener("click", (event) => this.zoomAndSelect(picture.boxAt(event)));
	}
}

/**
 * @param {EventTarget | null} svg
 * @param {Partial<State>} [initial]
 */
function start(svg, initial) {
	if (!(svg instanceof SVGSVGElement) || svg.classList.contains("fa-live")) return;

	const data = svg.querySelector(".fa-data")?.textContent;
	if (data) new Viewer(svg, readGraphData(data), initial ?? {});
}

document.querySelectorAll("svg.flameagent").forEach((svg) => start(svg));
document.addEventListener("flameagent-start", (event) =>
	start(event.target, /** @type {CustomEvent} */ (event).detail),
);
