// Shows a profile or a diff in any view. The view and its filters are kept in the page's address.
import { parameter, setAddress, withQuery } from "./address.js";
import { request } from "./api.js";
import { byId, field, isDark, make, setText, show, showError } from "./dom.js";
import { GapNotice } from "./gaps.js";
import { showCallGraph, showFlameGraph } from "./graph.js";
import { TopTable } from "./top_table.js";

/**
 * Where the views come from: `path` takes an ending. `isFromHere` says that the server sampled it.
 * @typedef {{path: string, query: Record<string, string>, isDiff: boolean, isFromHere?: boolean}} Source
 * @typedef {{name: string, ending: string, query?: Record<string, string>}} View
 */

/** @type {View[]} */
const VIEWS = [
	{ name: "flame", ending: "svg" },
	{ name: "icicle", ending: "svg", query: { inverted: "1" } },
	{ name: "callers", ending: "svg", query: { icicle: "1" } },
	{ name: "callgraph", ending: "callgraph.svg" },
	{ name: "top", ending: "top.json" },
];
const FOLDED_FILTERS = ["where", "ignore", "hide", "root-at", "group-by"];
const FILTERS = ["focus", ...FOLDED_FILTERS];

/**
 * @param {Source} source
 * @param {Record<string, string>} filters
 * @param {View} view which graph the SVG is
 */
export function downloadLinks(source, filters, view = VIEWS[0]) {
	/**
	 * @param {string} title
	 * @param {string} ending
	 * @param {Record<string, string>} [more]
	 */
	const link = (title, ending, more) =>
		make("a", { href: withQuery(`${source.path}.${ending}`, { ...source.query, ...filters, ...more }), download: "" }, title);
	const links = [link("SVG", view.ending.endsWith("svg") ? view.ending : "svg", view.query), link("Folded stacks", "folded")];

	return source.isDiff ? links : [...links, link("pprof", "pb.gz")];
}

/** @param {string} text */
function escapeRegex(text) {
	return text.replace(/[\\^$.*+?()[{|]/g, "\\$&");
}

/**
 * As a regex, a pasted name such as [postgres+0x1a2b0] would be a set of letters, and match nearly every frame.
 * @param {string} filter
 */
function quoteAddress(filter) {
	return /^\[[^[\]\\]+\+0x[0-9a-f]+\]$/.test(filter) ? escapeRegex(filter) : filter;
}

/** As in the flame graph, a search without capitals ignores case. One that is half typed is plain text. */
function searchPattern() {
	const text = parameter("search");
	const flags = /\p{Lu}/u.test(text) ? "" : "i";

	try {
		return new RegExp(text, flags);
	} catch {
		return new RegExp(escapeRegex(text), flags);
	}
}

export class Viewer {
	/** Whether someone has touched the graph, so that it should not change by itself. */
	isInUse = false;

	#element = byId("viewer", HTMLElement);
	#form = byId("view-form", HTMLFormElement);
	#canvas = byId("canvas", HTMLElement);
	#search = byId("search", HTMLInputElement);
	#gaps = new GapNotice();
	#onChange;
	/** @type {Source | undefined} */
	#source;
	#shownUrl = "";
	#loading = new AbortController();
	/** @type {((pattern: RegExp) => void) | undefined} of a view that has no search box of its own */
	#applySearch;

	/** @param {() => void} [onChange] told when the view or a filter has changed */
	constructor(onChange) {
		this.#onChange = onChange;
		this.#listenToControls();
		this.#listenToGraph();
		addEventListener("keydown", (event) => this.#onKey(event));
		addEventListener("popstate", () => this.#draw());
		addEventListener("themechange", () => this.#draw());
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
		this.#openFilters(FOLDED_FILTERS.some(parameter));
	}

	/** @param {Source} source */
	show(source) {
		this.#source = source;
		this.#element.hidden = false;
		show("call-graph-tab", !source.isDiff);
		setText("top-tab", source.isDiff ? "Changes" : "Top");
		this.#draw();
	}

	hide() {
		this.#source = undefined;
		this.#element.hidden = true;
	}

	/** @param {Record<string, string>} changes to the view and its filters */
	change(changes) {
		setAddress(changes);
		if (FOLDED_FILTERS.some((name) => changes[name])) this.#openFilters(true);
		this.#draw();
		this.#onChange?.();
	}

	#listenToControls() {
		const form = this.#form;
		const apply = () => {
			const changes = ["view", ...FILTERS].map((name) => [name, field(form, name).value]);

			this.change(Object.fromEntries(changes));
		};

		form.addEventListener("change", (event) => event.target !== this.#search && apply());
		form.addEventListener("submit", (event) => event.preventDefault());
		form.addEventListener("input", ({ target }) => {
			if (target === this.#search) {
				setAddress({ search: this.#search.value }, "replace");
				this.#applySearch?.(searchPattern());
			} else if (target instanceof HTMLInputElement && !target.value) {
				apply();
			}
		});
		byId("filters-toggle", HTMLButtonElement).addEventListener("click", () => this.#openFilters(byId("filters", HTMLElement).hidden));
		byId("copy-link", HTMLButtonElement).addEventListener("click", () => this.#copyLink());
	}

	#listenToGraph() {
		for (const type of ["pointerdown", "keydown"]) this.#element.addEventListener(type, () => (this.isInUse = true));
		this.#canvas.addEventListener("flameagent-change", (event) => {
			const { search, zoom, reverse } = /** @type {CustomEvent<{search: string, zoom: number, reverse: boolean}>} */ (event).detail;

			setAddress({ search, zoom: zoom && !reverse ? String(zoom) : "" }, "replace");
		});
	}

	/** @param {KeyboardEvent} event */
	#onKey(event) {
		const isTyping = event.target instanceof Element && event.target.matches("input:not([type=radio]), select");
		const view = VIEWS[Number(event.key) - 1];

		if (!this.#source || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
		if (view) this.change({ view: view.name });
		else if (event.key === "/") (this.#canvas.querySelector("input") ?? this.#search).focus();
		else return;
		event.preventDefault();
	}

	/** @param {boolean} isOpen */
	#openFilters(isOpen) {
		show("filters", isOpen);
		byId("filters-toggle", HTMLButtonElement).ariaExpanded = String(isOpen);
	}

	/** A view of the live timeline is pinned to its range, or the link would show another time. */
	async #copyLink() {
		const { from, to } = this.#source?.query ?? {};
		const link = new URL(location.href);

		if (from && !parameter("first")) link.searchParams.set("first", `${from}-${to}`.replaceAll("@", ""));
		try {
			await navigator.clipboard.writeText(link.href);
			setText("copy-link", "Copied");
			setTimeout(() => setText("copy-link", "Copy link"), 1500);
		} catch {
			// There is no clipboard on a page without TLS, unless it is on localhost.
			prompt("The link to this view:", link.href);
		}
	}

	async #draw() {
		const source = this.#source;
		if (!source) return;

		const view = VIEWS.find(({ name }) => name === parameter("view") && !(source.isDiff && name === "callgraph")) ?? VIEWS[0];
		const filters = Object.fromEntries(FILTERS.filter(parameter).map((name) => [name, quoteAddress(parameter(name))]));
		const url = withQuery(`${source.path}.${view.ending}`, {
			...source.query,
			...filters,
			...view.query,
			...(view.name === "top" ? { rows: "0" } : { theme: isDark() ? "dark" : "light" }),
		});
		if (url === this.#shownUrl) return;

		this.#shownUrl = url;
		for (const name of [...FILTERS, "search"]) if (field(this.#form, name) !== document.activeElement) field(this.#form, name).value = parameter(name);
		field(this.#form, "view").value = view.name;
		this.#search.hidden = view.ending === "svg";
		byId("downloads", HTMLElement).replaceChildren(...downloadLinks(source, filters, view));
		await this.#load(url, view, source);
	}

	/**
	 * @param {string} url
	 * @param {View} view
	 * @param {Source} source
	 */
	async #load(url, view, source) {
		this.#loading.abort();
		const { signal } = (this.#loading = new AbortController());

		this.#canvas.ariaBusy = "true";
		try {
			// The notice comes first, or it would push the graph down under the pointer.
			const [reply] = await Promise.all([request(url, { signal }), this.#gaps.show(source, parameter("where"))]);
			const content = await reply.text();

			signal.throwIfAborted();
			this.#canvas.hidden = false;
			this.#present(content, view);
			showError(undefined, "view-error");
		} catch (failure) {
			if (signal.aborted) return;
			showError(failure, "view-error");
			this.#canvas.replaceChildren();
			this.#canvas.hidden = true;
			this.#shownUrl = "";
			this.#gaps.clear();
		}
		this.#canvas.ariaBusy = "false";
	}

	/**
	 * @param {string} content
	 * @param {View} view
	 */
	#present(content, view) {
		this.#applySearch = undefined;
		if (view.name === "top") {
			const table = new TopTable(JSON.parse(content), (name) => this.change({ view: "callers", "root-at": `^${escapeRegex(name)}$`, search: "" }));

			this.#canvas.replaceChildren(table.element);
			this.#applySearch = (pattern) => table.show(pattern);
		} else if (view.name === "callgraph") {
			this.#applySearch = showCallGraph(this.#canvas, content);
		} else {
			showFlameGraph(this.#canvas, content, { search: parameter("search"), zoom: Number(parameter("zoom")) });
		}
		this.#applySearch?.(searchPattern());
	}
}
