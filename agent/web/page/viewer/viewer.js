// Shows a profile or a diff in the view that the page's address describes.
import { addressWith, parameter, setAddress, withQuery } from "../common/address.js";
import { request } from "../common/api.js";
import { byId, field, isDark, make, setText, show } from "../common/dom.js";
import { describeFailure } from "../common/errors.js";
import { GapNotice } from "./gaps.js";
import { hasManagedFrames, showCallGraph, showFlameGraph, showHeatMap, updateFlameGraph } from "./graph.js";
import { escapeRegex, filterValue, searchPattern } from "./patterns.js";
import { TopTable } from "./top_table.js";

/**
 * @typedef {object} Source where the views come from
 * @property {string} path takes an ending
 * @property {Record<string, string>} query
 * @property {"overall" | "rate"} [compare] for a diff: how, until the user chooses
 * @property {boolean} [isFromHere] whether the server sampled it
 * @property {Record<string, string>} [pin] what the address needs to show the same samples later
 *
 * @typedef {{name: string, ending: string, inverted?: boolean, reverse?: boolean}} View
 */

/** @type {View[]} */
const VIEWS = [
	{ name: "flame", ending: "svg" },
	{ name: "icicle", ending: "svg", inverted: true },
	{ name: "callers", ending: "svg", inverted: true, reverse: true },
	{ name: "callgraph", ending: "callgraph.svg" },
	{ name: "top", ending: "top.json" },
	{ name: "heat", ending: "heatmap.html" },
];
const FOLDED_FILTERS = ["where", "ignore", "hide", "root-at", "group-by", "no-idle"];
const FILTERS = ["focus", ...FOLDED_FILTERS];

/** @param {boolean | undefined} isOn */
const flag = (isOn) => (isOn ? "1" : "");

/**
 * @param {Source} source
 * @param {Record<string, string>} options of every download
 * @param {Record<string, string>} drawing those of the picture alone
 * @param {string} ending of the picture
 */
export function downloadLinks(source, options = {}, drawing = {}, ending = "svg") {
	/**
	 * @param {string} title
	 * @param {string} end
	 * @param {Record<string, string>} [more]
	 */
	const link = (title, end, more) =>
		make("a", { href: withQuery(`${source.path}.${end}`, { ...source.query, ...options, ...more }), download: "" }, title);
	const links = [link(ending === "heatmap.html" ? "Heat map" : "SVG", ending, drawing), link("Folded stacks", "folded")];

	return source.compare ? links : [...links, link("pprof", "pb.gz")];
}

/**
 * Another view starts as its tab says, and other stacks start zoomed out.
 * @param {Record<string, string>} changes
 */
export function changeView(changes) {
	setAddress({ ...("view" in changes && { flip: "", reverse: "" }), ...(!("compare" in changes) && { zoom: "" }), ...changes });
}

/** @param {Source} source */
function chosenView(source) {
	return VIEWS.find(({ name }) => name === parameter("view") && !(source.compare && (name === "callgraph" || name === "heat"))) ?? VIEWS[0];
}

/** @param {Source} source */
function chosenCompare(source) {
	return source.compare ? parameter("compare") || source.compare : "";
}

/** @param {Source} source */
function chosenOptions(source) {
	const filters = FILTERS.filter(parameter).map((name) => [name, filterValue(name, parameter(name))]);

	return { ...Object.fromEntries(filters), compare: chosenCompare(source) };
}

function toggleSize() {
	setAddress({ enlarge: flag(!parameter("enlarge")) }, "replace");
}

export class Viewer {
	#element = byId("viewer", HTMLElement);
	#form = byId("view-form", HTMLFormElement);
	#canvas = byId("canvas", HTMLElement);
	#search = byId("search", HTMLInputElement);
	#gaps = new GapNotice();
	/** @type {Source | undefined} */
	#source;
	/** @type {Record<string, string>} what each field was last given */
	#fieldValues = {};
	#wantedUrl = "";
	#loading = new AbortController();
	#loaded = Promise.resolve();
	/** Applies the part of the address that needs nothing from the server. */
	#update = () => {};

	constructor() {
		const redraw = () => this.#source && this.show(this.#source);

		this.#listenToControls();
		this.#canvas.addEventListener("flameagent-change", (event) => {
			const { fields, isStep } = /** @type {CustomEvent<{fields: Record<string, string>, isStep: boolean}>} */ (event).detail;

			setAddress(fields, isStep ? "push" : "replace");
		});
		addEventListener("keydown", (event) => this.#onKey(event));
		addEventListener("themechange", redraw);
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
	}

	/**
	 * To be called whenever the address or the source has changed. It resolves once that is drawn.
	 * @param {Source} source
	 * @param {boolean} isRefresh newer samples that nobody asked for, which must not disturb
	 */
	show(source, isRefresh = false) {
		const view = chosenView(source);
		const url = withQuery(`${source.path}.${view.ending}`, {
			...source.query,
			...chosenOptions(source),
			inverted: flag(view.inverted),
			reverse: flag(view.reverse),
			...(view.name === "top" ? { rows: "0" } : { theme: isDark() ? "dark" : "light" }),
		});

		this.#source = source;
		this.#element.hidden = false;
		this.#showControls(source, view);
		this.#showDownloads(source, view);
		// A heat map is for looking closely, so it does not move on under the pointer.
		if (isRefresh && view.name === "heat") return this.#loaded;
		if (url !== this.#wantedUrl) this.#loaded = this.#load(url, view, source, isRefresh);
		else if (!isRefresh && this.#canvas.ariaBusy !== "true") this.#update();
		return this.#loaded;
	}

	hide() {
		this.#source = undefined;
		this.#element.hidden = true;
	}

	/**
	 * A field is only set when the address has changed it, so that what is half typed stays.
	 * @param {Source} source
	 * @param {View} view
	 */
	#showControls(source, view) {
		const typed = [...FILTERS, "search"].map((name) => [name, parameter(name)]);

		for (const [name, value] of [...typed, ["view", view.name], ["compare", chosenCompare(source)]]) {
			if (this.#fieldValues[name] === value) continue;
			this.#fieldValues[name] = value;
			if (field(this.#form, name).value !== value) field(this.#form, name).value = value;
			if (value && FOLDED_FILTERS.includes(name)) this.#openFilters(true);
		}
		show("call-graph-tab", !source.compare);
		show("heat-tab", !source.compare);
		show("compare-by", Boolean(source.compare));
		show("search", view.name === "callgraph" || view.name === "top");
		show("enlarge", view.name === "callgraph");
		setText("top-tab", source.compare ? "Changes" : "Top");
		byId("enlarge", HTMLElement).ariaPressed = String(this.#canvas.classList.toggle("enlarged", Boolean(parameter("enlarge"))));
		// The arrow keys scroll a call graph.
		this.#canvas.tabIndex = view.name === "callgraph" ? 0 : -1;
	}

	/**
	 * A download has what the graph's own switches show.
	 * @param {Source} source
	 * @param {View} view
	 */
	#showDownloads(source, view) {
		const isOn = (/** @type {string} */ name) => view.ending === "svg" && Boolean(parameter(name));
		const shaping = { "fold-recursion": flag(isOn("fold")), only: isOn("managed") && hasManagedFrames(this.#canvas) ? "managed" : "" };
		const drawing = { inverted: flag(Boolean(view.inverted) !== isOn("flip")), reverse: flag(Boolean(view.reverse) !== isOn("reverse")) };
		const links = downloadLinks(source, { ...chosenOptions(source), ...shaping }, drawing, view.name === "top" ? "svg" : view.ending);

		for (const link of links) link.dataset.key = link.text;
		byId("downloads", HTMLElement).replaceChildren(...links);
	}

	#listenToControls() {
		this.#form.addEventListener("submit", (event) => event.preventDefault());
		for (const type of ["input", "change"]) {
			this.#form.addEventListener(type, ({ target }) => {
				const { name, value } = /** @type {HTMLInputElement} */ (target);

				if (name === "search") setAddress({ search: value }, "replace");
				else if ((type === "change" || !value) && value !== this.#fieldValues[name]) changeView({ [name]: value });
			});
		}
		byId("filters-toggle", HTMLButtonElement).addEventListener("click", () => this.#openFilters(byId("filters", HTMLElement).hidden));
		byId("enlarge", HTMLButtonElement).addEventListener("click", toggleSize);
		byId("copy-link", HTMLButtonElement).addEventListener("click", () => this.#copyLink());
	}

	/** @param {KeyboardEvent} event */
	#onKey(event) {
		const isTyping = event.target instanceof Element && event.target.matches("input:not([type=radio]), select");
		const view = VIEWS[Number(event.key) - 1];

		if (!this.#source || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
		if (view) changeView({ view: view.name });
		else if (event.key === "/") (this.#canvas.querySelector("input") ?? this.#search).focus();
		else if (event.key === "Enter" && event.target === this.#canvas && this.#canvas.querySelector(".call-graph")) toggleSize();
		else return;
		event.preventDefault();
	}

	/** @param {boolean} isOpen */
	#openFilters(isOpen) {
		show("filters", isOpen);
		byId("filters-toggle", HTMLButtonElement).ariaExpanded = String(isOpen);
	}

	async #copyLink() {
		const link = new URL(addressWith(this.#source?.pin ?? {}), location.href);

		try {
			await navigator.clipboard.writeText(link.href);
			setText("copy-link", "Copied");
			setTimeout(() => setText("copy-link", "Copy link"), 1500);
		} catch {
			// There is no clipboard on a page without TLS, unless it is on localhost.
			prompt("The link to this view:", link.href);
		}
	}

	/**
	 * @param {string} url
	 * @param {View} view
	 * @param {Source} source
	 * @param {boolean} isRefresh
	 */
	async #load(url, view, source, isRefresh) {
		this.#loading.abort();
		const { signal } = (this.#loading = new AbortController());

		this.#wantedUrl = url;
		if (!isRefresh) this.#canvas.ariaBusy = "true";
		try {
			// The notice comes first, or it would push the graph down under the pointer.
			const [content] = await Promise.all([request(url, { signal }), this.#gaps.show(source, parameter("where"))]);

			signal.throwIfAborted();
			setText("view-error", "");
			this.#canvas.hidden = false;
			this.#present(content, view, source, isRefresh);
		} catch (failure) {
			if (signal.aborted) return;
			setText("view-error", describeFailure(failure));
			this.#canvas.replaceChildren();
			this.#canvas.hidden = true;
			this.#wantedUrl = "";
			this.#gaps.clear();
		}
		this.#canvas.ariaBusy = "false";
	}

	/**
	 * @param {string} content
	 * @param {View} view
	 * @param {Source} source
	 * @param {boolean} isRefresh
	 */
	#present(content, view, source, isRefresh) {
		if (view.name === "top") {
			const table = new TopTable(JSON.parse(content), (name) =>
				changeView({
					view: "callers",
					"root-at": `^${escapeRegex(name)}$`,
					search: "",
					zoom: "",
					// Among its own samples, a function's share is all of them on both sides.
					...(chosenCompare(source) === "share" && { compare: "overall" }),
				}),
			);

			this.#canvas.replaceChildren(table.element);
			this.#update = () => table.show(searchPattern(parameter("search")));
		} else if (view.name === "callgraph") {
			const highlight = showCallGraph(this.#canvas, content, toggleSize);

			this.#update = () => highlight(searchPattern(parameter("search")));
		} else if (view.name === "heat") {
			this.#update = showHeatMap(this.#canvas, content);
		} else {
			showFlameGraph(this.#canvas, content, isRefresh);
			this.#showDownloads(source, view);
			this.#update = () => updateFlameGraph(this.#canvas);
		}
		this.#update();
	}
}
