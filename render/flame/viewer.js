// Puts a viewer in the place of a still picture, and turns clicks, keys and the URL into its state.
/* global readGraphData, decodeStacks, reverseStacks, managedStacks, foldedStacks, Bookmarks, Tree, Matches, Picture, Panels, svgElement */

const LEAST_INLINE_HEIGHT = 130;
const MOST_INLINE_HEIGHT = 640;

/**
 * All of it is in the URL: the graph's own, or that of a page that listens to flameagent-change.
 * @typedef {object} State
 * @property {string} zoom a bookmark
 * @property {string} search
 * @property {boolean} flip from how the graph was written
 * @property {boolean} reverse likewise
 * @property {boolean} fold recursion
 * @property {boolean} managed frames only
 *
 * @typedef {object} Order what flameagent-show tells a graph
 * @property {string} [query] its state
 * @property {string | GraphData} [data] of another graph, to show in its place
 * @property {boolean} [isRefresh] whether that is the same view of newer samples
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

/**
 * @param {string} query
 * @returns {State}
 */
function readState(query) {
	const fields = new URLSearchParams(query);
	return {
		zoom: fields.get("zoom") ?? "",
		search: fields.get("search") ?? "",
		flip: fields.has("flip"),
		reverse: fields.has("reverse"),
		fold: fields.has("fold"),
		managed: fields.has("managed"),
	};
}

/**
 * @param {State} state
 * @returns {Record<string, string>} with "" for what is off
 */
function fieldsOf(state) {
	return Object.fromEntries(Object.entries(state).map(([name, value]) => [name, value === true ? "1" : value || ""]));
}

/**
 * @param {URLSearchParams} fields
 * @param {boolean} isStep whether the browser's Back button should undo it
 */
function setOwnAddress(fields, isStep) {
	const address = location.href.split("#")[0] + (String(fields) && `#${fields}`);
	if (address === location.href) return;
	try {
		history[isStep ? "pushState" : "replaceState"](null, "", address);
	} catch {
		// A sandboxed frame has no history of its own, and the graph works without one.
	}
}

/** A graph's data, and the trees that the switches make of it, each when it is first asked for. */
class Shapes {
	/** @param {string | GraphData} data */
	constructor(data) {
		this.data = typeof data === "string" ? readGraphData(data) : data;
		this.stacks = decodeStacks(this.data);
		this.plain = new Bookmarks(new Tree(this.stacks, this.data));
		/** @type {Map<string, Bookmarks | null>} */
		this.made = new Map();
	}

	/**
	 * Null if it is too large to reverse.
	 * @param {State} state
	 */
	of({ managed, fold, reverse }) {
		const key = String([managed, fold, reverse]);
		if (!managed && !fold && !reverse) return this.plain;
		if (!this.made.has(key)) {
			const kept = managed && this.data.managed.length ? managedStacks(this.stacks, this.data) : this.stacks;
			const folded = fold ? foldedStacks(kept) : kept;
			const stacks = reverse ? reverseStacks(folded) : folded;
			this.made.set(key, stacks && new Bookmarks(new Tree(stacks, this.data)));
		}
		return this.made.get(key) ?? null;
	}
}

class Viewer {
	/**
	 * @param {SVGSVGElement} svg
	 * @param {string | GraphData} data
	 * @param {string} query
	 */
	constructor(svg, data, query) {
		this.svg = svg;
		// A graph inside a page leaves the page's address, keys and size alone.
		this.isDocument = svg.parentNode === document;
		this.shapes = new Shapes(data);
		this.bookmarks = this.shapes.plain;
		this.state = readState("");
		/** @type {Scene} */
		this.scene = { tree: this.bookmarks.tree, zoom: 0, inverted: this.data.inverted, matches: null };
		this.selected = -1;
		/** @type {MouseEvent | undefined} while it is over the selected box */
		this.pointer = undefined;

		this.panels = new Panels((id) => this.go({ zoom: this.bookmarks.of(id) }));
		this.panels.introduce(this.scene.tree);
		this.picture = new Picture(this.panels.scroller, svg, this.scene);
		this.mount();
		this.listenToControls();
		this.listenToPointer();
		this.show(readState(this.isDocument ? location.hash.slice(1) : query));
		this.followSize();
		svg.addEventListener("flameagent-show", (event) => this.obey(/** @type {CustomEvent<Order>} */ (event).detail));
		if (this.isDocument) addEventListener("popstate", () => this.show(readState(location.hash.slice(1))));
	}

	get data() {
		return this.shapes.data;
	}

	/**
	 * The controls stay, and with them the focus and what is half typed.
	 * @param {Order} order
	 */
	obey({ query = "", data, isRefresh = false }) {
		const state = readState(query);
		const { pointer } = this;
		const selected = isRefresh && !pointer && this.selected >= 0 ? this.bookmarks.of(this.selected) : undefined;

		if (data) {
			this.shapes = new Shapes(data);
			this.panels.introduce(this.shapes.plain.tree);
		} else if (JSON.stringify(state) === JSON.stringify(this.state)) {
			return;
		}
		this.show(state, isRefresh);
		if (selected !== undefined) this.select(this.bookmarks.find(selected));
		else if (isRefresh && pointer) this.select(this.picture.boxAt(pointer), pointer);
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
				const { selected } = this;
				size = measure();
				this.show(this.state);
				this.select(selected);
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

	/** @param {State} wanted */
	show(wanted, isRefresh = false) {
		const { search } = wanted;
		const state = { ...wanted, reverse: wanted.reverse && this.shapes.of(wanted) !== null };
		const bookmarks = this.shapes.of(state) ?? this.shapes.plain;
		const { tree } = bookmarks;
		const zoom = bookmarks.find(state.zoom);
		let { matches } = this.scene;
		let problem = "";

		if (search !== this.state.search || tree !== this.scene.tree) {
			const pattern = search && compileSearch(search);
			matches = pattern ? new Matches(tree, pattern) : null;
		}
		if (zoom < 0 && !search) problem = `Not in this graph: ${Bookmarks.nameIn(state.zoom)}`;
		if (search && !matches) problem = "Not a valid regular expression";
		if (wanted.reverse && !state.reverse) problem = `Too large to reverse here${this.isDocument ? "; use --reverse" : ""}`;

		this.state = state;
		this.bookmarks = bookmarks;
		this.scene = { tree, zoom: Math.max(zoom, 0), matches, inverted: this.data.inverted !== state.flip };
		if (this.panels.search.value !== search) this.panels.search.value = search;
		this.panels.update(this.scene, state, problem);
		this.picture.show(this.scene, (height) => this.makeRoom(height), isRefresh);
		this.panels.offer.hidden = state.fold || !this.picture.isTallByRecursion;
		this.select(-1);
	}

	/** @param {Partial<State>} change */
	go(change, isStep = true) {
		this.show({ ...this.state, ...change });
		if (this.isDocument) setOwnAddress(new URLSearchParams(Object.entries(fieldsOf(this.state)).filter(([, value]) => value)), isStep);
		this.svg.dispatchEvent(new CustomEvent("flameagent-change", { bubbles: true, detail: { fields: fieldsOf(this.state), isStep } }));
		// The control that was used may be gone or disabled now, and the keys would go with it.
		if (!this.panels.root.querySelector(".fa-tools :focus:enabled")) this.panels.root.focus({ preventScroll: true });
	}

	/**
	 * @param {number} id or -1 for none
	 * @param {MouseEvent} [pointer]
	 */
	select(id, pointer) {
		this.selected = id;
		this.pointer = pointer;
		this.picture.mark(id);
		this.panels.describe(this.scene, id, this.leafFirst, pointer);
	}

	/** @param {1 | -1} step */
	visitMatch(step) {
		const places = this.scene.matches?.outermost ?? [];
		const at = places.indexOf(this.scene.zoom);
		const zoom = places.at(at < 0 ? Math.min(step, 0) : (at + step) % places.length);
		if (zoom === undefined) return;
		this.go({ zoom: this.bookmarks.of(zoom) }, at < 0);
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
		this.panels.root.focus({ preventScroll: true });
		this.picture.reveal(id);
		this.select(id);
	}

	/** @param {number} zoom or -1 for none */
	zoomAndSelect(zoom) {
		if (zoom < 0) return;
		this.go({ zoom: this.bookmarks.of(zoom) });
		this.select(zoom);
	}

	/**
	 * @param {KeyboardEvent} event
	 * @returns {(() => void) | undefined}
	 */
	actionFor({ key, target, ctrlKey, metaKey, altKey, shiftKey }) {
		const { panels, scene } = this;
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
			c: () => panels.fold.click(),
			m: () => panels.managed.hidden || panels.managed.click(),
			escape: () => panels.reset.click(),
			enter: () => this.zoomAndSelect(this.selected),
			backspace: () => this.zoomAndSelect(scene.tree.parent[scene.zoom]),
		}[key.toLowerCase()];
	}

	listenToControls() {
		const { search, previous, next, flip, reverse, fold, offer, managed, reset, root } = this.panels;

		search.addEventListener("input", () => this.go({ search: search.value }, false));
		previous.addEventListener("click", () => this.visitMatch(-1));
		next.addEventListener("click", () => this.visitMatch(1));
		flip.addEventListener("click", () => this.go({ flip: !this.state.flip }));
		reverse.addEventListener("click", () => this.go({ reverse: !this.state.reverse, zoom: "" }));
		for (const button of [fold, offer]) button.addEventListener("click", () => this.go({ fold: !this.state.fold }));
		managed.addEventListener("click", () => this.go({ managed: !this.state.managed }));
		reset.addEventListener("click", () => this.go({ zoom: "", search: "" }));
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
 * @param {Order} order
 */
function start(svg, order) {
	if (!(svg instanceof SVGSVGElement) || svg.classList.contains("fa-live")) return;

	const data = order.data ?? svg.querySelector(".fa-data")?.textContent;
	if (data) new Viewer(svg, data, order.query ?? "");
}

document.querySelectorAll("svg.flameagent").forEach((svg) => start(svg, {}));
document.addEventListener("flameagent-show", (event) => start(event.target, /** @type {CustomEvent<Order>} */ (event).detail));
