// Puts the server's SVG graphs into the page. Their own style and script cannot run under the page's
// security policy, so those are left out; the page loads the same ones as files.
import { inPageUnits, inPageWords } from "../common/words.js";

const LEAST_ROOM = 560;
const PAGE_MARGIN = 26;

/** @param {string} source */
function parse(source) {
	const bare = source.replace(/<style[ >][^]*?<\/style>/g, "");
	const svg = new DOMParser().parseFromString(bare, "image/svg+xml").documentElement;

	if (!(svg instanceof SVGSVGElement)) throw new Error("The graph arrived damaged.");
	for (const script of svg.querySelectorAll("script")) script.remove();
	for (const text of svg.querySelectorAll(".fa-note, .graph > text")) text.textContent = inPageUnits(text.textContent ?? "");
	return svg;
}

/**
 * Gives the flame graph the state that the page's address holds.
 * @param {HTMLElement} canvas
 * @param {{data?: string, isRefresh?: boolean}} [more]
 */
export function updateFlameGraph(canvas, more) {
	const detail = { query: location.search, ...more };

	canvas.querySelector(".flameagent")?.dispatchEvent(new CustomEvent("flameagent-show", { bubbles: true, detail }));
}

/**
 * Without any, the flame graph ignores its Managed switch.
 * @param {HTMLElement} canvas
 */
export function hasManagedFrames(canvas) {
	return canvas.querySelector(".fa-managed:not([hidden])") !== null;
}

/**
 * A graph that is there already takes the new data, so that its focus and scrolling stay.
 * @param {HTMLElement} canvas
 * @param {string} source
 * @param {boolean} isRefresh
 */
export function showFlameGraph(canvas, source, isRefresh) {
	const svg = parse(source);
	const shown = canvas.querySelector(":scope > .fa-live");
	const data = svg.querySelector(".fa-data")?.textContent?.replace(/"caption": ?"[^"]*"/, inPageWords);

	if (shown && data) {
		shown.setAttribute("class", `${svg.classList} fa-live`);
	} else {
		// The roots are at the bottom, and should show without scrolling the page.
		svg.style.maxHeight = `max(${LEAST_ROOM}px, 100vh - ${canvas.getBoundingClientRect().top + scrollY + PAGE_MARGIN}px)`;
		canvas.replaceChildren(svg);
	}
	updateFlameGraph(canvas, { data, isRefresh });
}

/**
 * @param {HTMLElement} canvas
 * @param {string} source a whole page
 * @returns {() => void} gives it the state that the page's address holds
 */
export function showHeatMap(canvas, source) {
	const bare = source.replace(/<style>[^]*?<\/style>/, "");
	const map = new DOMParser().parseFromString(bare, "text/html").querySelector(".fa-heat");
	const data = map?.querySelector(".fa-data");

	if (!map || !data) throw new Error("The heat map arrived damaged.");
	data.textContent = (data.textContent ?? "").replace(/"caption": ?"[^"]*"/, inPageWords);
	canvas.replaceChildren(map);
	return () => map.dispatchEvent(new CustomEvent("flameagent-heat", { bubbles: true, detail: location.search }));
}

/**
 * @param {HTMLElement} canvas
 * @param {string} source
 * @param {() => void} toggleSize between fitting the page and its true size
 * @returns {(pattern: RegExp) => void} makes the functions that match stand out
 */
export function showCallGraph(canvas, source, toggleSize) {
	const svg = parse(source);

	svg.classList.add("call-graph");
	// What was clicked stays under the pointer.
	svg.addEventListener("click", ({ clientX, clientY }) => {
		const before = svg.getBoundingClientRect();

		toggleSize();

		const after = svg.getBoundingClientRect();
		const scale = after.width / before.width;
		canvas.scrollLeft += after.left + (clientX - before.left) * scale - clientX;
		scrollBy(0, after.top + (clientY - before.top) * scale - clientY);
	});
	canvas.replaceChildren(svg);
	return (pattern) => {
		for (const node of svg.querySelectorAll(".node")) {
			const lines = [...node.querySelectorAll("text")].map((text) => text.textContent ?? "");

			node.classList.toggle("unmatched", !lines.some((line) => pattern.test(line)));
		}
	};
}
