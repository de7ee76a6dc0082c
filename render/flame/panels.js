// The words around the picture: header, breadcrumb, search results, legend and tooltip. Names only
// ever become text nodes.
/* exported Panels */

const HINT =
	"Click to zoom \u00b7 Esc to reset \u00b7 / to search \u00b7 arrows and Enter to move \u00b7 " +
	"F to flip \u00b7 R to reverse \u00b7 C to fold recursion";
const UNITS_PER_SECOND = new Map([["nanoseconds", 1e9], ["microseconds", 1e6]]);
const TRAIL_LENGTH = 6;
const PIXELS_PER_CRUMB = 150;
const TOOLTIP_OFFSET = 14;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function htmlElement(tag, attributes, ...children) {
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	for (const name in attributes) element.setAttribute(name, attributes[name]);
	element.append(...children);
	return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * @param {string} name
 * @param {(Node | string)[]} children
 */
function block(name, ...children) {
	return htmlElement("div", { class: `fa-${name}` }, ...children);
}

/** @param {number} value */
function formatCount(value) {
	return value.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * Time is shown as time.
 * @param {number} value
 * @param {string} unit
 */
function formatAmount(value, unit) {
	const seconds = value / (UNITS_PER_SECOND.get(unit) ?? NaN);
	if (Number.isNaN(seconds)) return `${formatCount(value)} ${value === 1 && unit === "samples" ? "sample" : unit}`;
	if (seconds >= 3600) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
	if (seconds >= 120) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
	return seconds >= 1 || !seconds ? `${Number(seconds.toFixed(2))} s` : `${Number((1000 * seconds).toPrecision(3))} ms`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole, decimals = 2) {
	const percent = whole && (100 * part) / whole;
	return percent && percent < 0.01 && decimals > 1
		? `${percent.toPrecision(1)}%`
		: `${percent.toFixed(decimals)}%`;
}

/**
 * @param {Tree} tree
 * @param {number} id
 * @returns {string[][]} pairs of a heading and a text
 */
function placeFacts(tree, id) {
	const { places, paths } = tree.data;
	for (let at = 0; at < places.length; at += 4) {
		if (places[at] !== tree.symbol[id]) continue;
		const [, module, file, line] = places.slice(at, at + 4);
		const source = paths[file] && line ? `${paths[file]}:${line}` : paths[file];
		const isInName = (line || paths[file].includes("/")) && tree.name(id).includes(source);
		return [["module", paths[module]], ["source", isInName ? "" : source]].filter(([, text]) => text);
	}
	return [];
}

/**
 * @param {Scene} scene
 * @param {number} id
 * @param {boolean} leafFirst
 */
function boxFacts({ tree, zoom }, id, leafFirst) {
	const { unit, diff } = tree.data;
	/**
	 * @param {number} value
	 * @param {number} whole
	 */
	const amount = (value, whole) => `${formatAmount(value, unit)}, ${formatShare(value, whole)}`;
	// Read from the leaf, the time is all spent in the first row.
	const inFirstRow = Number(tree.row[id] === 1);
	const selfAfter = leafFirst ? tree.after[id] * inFirstRow : tree.selfAfter[id];
	const selfBefore = leafFirst ? tree.before[id] * inFirstRow : tree.selfBefore[id];
	const facts = [];

	if (diff) {
		const change = tree.change(id);
		const points = (100 * change) / (diff.afterWhole || diff.beforeWhole * diff.scale);
		const words = [`${change < 0 ? "" : "+"}${points.toFixed(2)} points`];
		if (!tree.after[id] || !tree.before[id]) words.push(tree.after[id] ? "new" : "vanished");
		if (change && !tree.isBeyondNoise(id, diff)) words.push("within noise");
		facts.push(
			["before", amount(tree.before[id], diff.beforeWhole)],
			["after", amount(tree.after[id], diff.afterWhole)],
			["change", words.join(", ")],
			["self", `${formatAmount(selfBefore, unit)} \u2192 ${formatAmount(selfAfter, unit)}`],
		);
	} else {
		const ofZoom = `, ${formatShare(tree.after[id], tree.after[zoom])} of the zoomed part`;
		facts.push(
			["total", amount(tree.after[id], tree.after[0]) + (zoom && id > zoom ? ofZoom : "")],
			["self", amount(selfAfter, tree.after[0])],
		);
	}
	return [...facts, ...placeFacts(tree, id)];
}

/**
 * @param {Matches} matches
 * @param {number} zoom
 */
function describeMatches(matches, zoom) {
	const { tree, outermost } = matches;
	if (!outermost.length) return "No match";

	/** @param {number} id */
	const share = (id) =>
		(tree.data.diff ? `${formatShare(matches.before[id], tree.before[id])} \u2192 ` : "") +
		formatShare(matches.after[id], tree.after[id]);
	const position = outermost.indexOf(zoom) + 1;
	const total = formatCount(outermost.length);
	const words = [`Matched ${share(0)} of all`];
	if (zoom) words.push(`${share(zoom)} of the zoomed part`);
	if (position) words.push(`${formatCount(position)} of ${total}`);
	else words.push(`${total} place${outermost.length > 1 ? "s" : ""}`);
	return words.join(" \u00b7 ");
}

class Panels {
	/** @param {(id: number) => void} zoomTo */
	constructor(zoomTo) {
		/**
		 * @param {string} text
		 * @param {string} tip
		 */
		const button = (text, tip) => htmlElement("button", { type: "button", title: tip }, text);

		this.zoomTo = zoomTo;
		this.search = htmlElement("input", {
			type: "search",
			placeholder: "Search (regex)",
			"aria-label": "Search",
			spellcheck: "false",
		});
		this.previous = button("\u2039", "Previous match (Shift+Enter)");
		this.next = button("\u203a", "Next match (Enter)");
		this.flip = button("Flip", "Turn the graph upside down (F)");
		this.reverse = button("Reverse", "Merge stacks from the leaf (R)");
		this.fold = button("Fold", "Fold recursion: show a repeated cycle of calls once (C)");
		this.managed = button("Managed", "Keep only JIT and interpreted frames; the others' time goes to their callers (M)");
		this.managed.className = "fa-managed";
		this.reset = button("Reset", "Zoom out and clear the search (Esc)");
		this.previous.setAttribute("aria-label", "Previous match");
		this.next.setAttribute("aria-label", "Next match");
		this.offer = button("Fold recursion", "Show a repeated cycle of calls once (C)");
		this.offer.className = "fa-offer";
		this.titles = block("titles");
		this.legend = block("legend");
		this.trail = block("trail");
		this.status = htmlElement("div", { class: "fa-status", role: "status" });
		this.scroller = htmlElement("div", { class: "fa-scroller", tabindex: "-1" });
		this.details = block("details");
		this.tooltip = htmlElement("div", { class: "fa-tooltip", role: "tooltip", hidden: "" });

		const finder = block("finder", this.search, this.previous, this.next);
		const switches = block("switches", this.flip, this.reverse, this.fold, this.managed, this.reset);
		this.fixedParts = [
			block("header", this.titles, block("tools", finder, switches)),
			block("bar", this.trail, this.offer, this.status),
			block("footer", this.legend, block("details-room", this.details)),
		];

		// The empty title hides the document's own tooltip. JupyterLab leaves our keys alone.
		const attributes = { class: "fa-viewer", tabindex: "0", title: "", "data-lm-suppress-shortcuts": "true" };
		const [header, bar, footer] = this.fixedParts;
		this.root = htmlElement("div", attributes, header, bar, this.scroller, footer, this.tooltip);
		this.root.setAttribute("role", "group");
	}

	/** @param {Tree} tree as the graph was written */
	introduce(tree) {
		const { title, subtitle, caption, legend, managed } = tree.data;
		const entries = legend.map(({ meaning, color, self }) => {
			const swatch = htmlElement("span", { class: "fa-swatch" });
			const share = htmlElement("span", { class: "fa-share" }, self ? ` ${formatShare(self, tree.after[0], 1)}` : "");
			swatch.style.background = color;
			return htmlElement("span", { title: self ? "Share of self time" : "" }, swatch, meaning, share);
		});

		this.root.setAttribute("aria-label", title);
		this.titles.replaceChildren(block("title", title), block("subtitle", subtitle), block("caption", caption));
		this.legend.replaceChildren(...entries);
		this.managed.hidden = !managed.length;
	}

	fixedHeight() {
		return this.fixedParts.reduce((sum, part) => sum + part.offsetHeight, 0);
	}

	/**
	 * @param {Scene} scene
	 * @param {State} state
	 * @param {string} problem
	 */
	update({ tree, zoom, inverted, matches }, state, problem) {
		const crumbCount = zoom && Math.min(Math.max(Math.floor(this.root.clientWidth / PIXELS_PER_CRUMB), 2), TRAIL_LENGTH);

		// Its shares are of self time, which moves when frames are left out.
		this.legend.classList.toggle("fa-no-shares", state.managed);
		this.flip.setAttribute("aria-pressed", String(inverted));
		this.reverse.setAttribute("aria-pressed", String(tree.data.reversed !== state.reverse));
		this.fold.setAttribute("aria-pressed", String(state.fold));
		this.managed.setAttribute("aria-pressed", String(state.managed));
		this.search.setAttribute("aria-invalid", String(Boolean(this.search.value) && !matches));
		this.previous.disabled = this.next.disabled = !matches?.outermost.length;
		this.reset.disabled = !state.zoom && !this.search.value;
		this.status.textContent = problem || (matches ? describeMatches(matches, zoom) : "");

		/** @param {number} id */
		const crumb = (id) => {
			const name = tree.name(id) + tree.suffix(id);
			const button = htmlElement("button", { type: "button", title: name }, name);
			button.addEventListener("click", () => this.zoomTo(id));
			return button;
		};
		/** @type {(Node | string)[]} */
		const trail = [];
		let id = zoom;
		for (; id && trail.length < 2 * crumbCount; id = tree.parent[id]) trail.unshift("\u203a", crumb(id));

		const focused = [...this.trail.children].findIndex((each) => each === document.activeElement);
		this.trail.replaceChildren(crumb(0), id ? "\u203a\u00a0\u2026\u00a0" : "", ...trail);
		/** @type {HTMLElement | undefined} */ (this.trail.children[focused])?.focus({ preventScroll: true });
	}

	/**
	 * Describes a box in the footer, and with `pointer` also beside it.
	 * @param {Scene} scene
	 * @param {number} id or -1 for none
	 * @param {boolean} leafFirst
	 * @param {MouseEvent} [pointer]
	 */
	describe(scene, id, leafFirst, pointer) {
		this.tooltip.hidden = id < 0 || !pointer;
		if (id < 0) {
			this.details.replaceChildren(block("hint", HINT));
			return;
		}

		const name = scene.tree.name(id) + scene.tree.suffix(id);
		const facts = boxFacts(scene, id, leafFirst);
		const figures = facts.map((pair) => pair.join(" ")).join(" \u00b7 ");
		this.details.replaceChildren(block("subject", name), block("figures", figures));
		if (!pointer) return;

		const cells = facts.flat().map((text) => htmlElement("span", {}, text));
		this.tooltip.replaceChildren(block("name", name), block("facts", ...cells));

		const bounds = this.root.getBoundingClientRect();
		const { offsetWidth: width, offsetHeight: height } = this.tooltip;
		const x = Math.min(pointer.clientX - bounds.left + TOOLTIP_OFFSET, bounds.width - width - 4);
		let y = pointer.clientY - bounds.top + TOOLTIP_OFFSET;
		if (y + height > bounds.height) y -= height + 2 * TOOLTIP_OFFSET;
		this.tooltip.style.translate = `${Math.round(Math.max(x, 0))}px ${Math.round(Math.max(y, 0))}px`;
	}
}
