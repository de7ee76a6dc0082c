// Puts the server's SVG graphs into the page. Their own style and script cannot run under the page's
// security policy, so those are left out; the page loads the same ones as files.

const LEAST_ROOM = 560;
const PAGE_MARGIN = 26;

/** @param {string} source */
function parse(source) {
	const bare = source.replace(/<style[ >][^]*?<\/style>/g, "");
	const svg = new DOMParser().parseFromString(bare, "image/svg+xml").documentElement;

	if (!(svg instanceof SVGSVGElement)) throw new Error("The graph arrived damaged.");
	for (const script of svg.querySelectorAll("script:not(.fa-data)")) script.remove();
	return svg;
}

/**
 * @param {HTMLElement} canvas
 * @param {string} source
 * @param {{search: string, zoom: number}} state
 */
export function showFlameGraph(canvas, source, state) {
	const svg = parse(source);

	// The roots are at the bottom, and should show without scrolling the page.
	svg.style.maxHeight = `max(${LEAST_ROOM}px, 100vh - ${canvas.getBoundingClientRect().top + scrollY + PAGE_MARGIN}px)`;
	canvas.replaceChildren(svg);
	svg.dispatchEvent(new CustomEvent("flameagent-start", { bubbles: true, detail: state }));
}

/**
 * Between fitting the page and its true size, keeping what was clicked under the pointer.
 * @param {HTMLElement} canvas
 * @param {SVGSVGElement} svg
 * @param {MouseEvent} click
 */
function toggleSize(canvas, svg, { clientX, clientY }) {
	const before = svg.getBoundingClientRect();

	svg.classList.toggle("whole-size");

	const after = svg.getBoundingClientRect();
	const scale = after.width / before.width;
	canvas.scrollLeft += after.left + (clientX - before.left) * scale - clientX;
	scrollBy(0, after.top + (clientY - before.top) * scale - clientY);
}

/**
 * @param {HTMLElement} canvas
 * @param {string} source
 * @returns {(pattern: RegExp) => void} makes the functions that match stand out
 */
export function showCallGraph(canvas, source) {
	const svg = parse(source);

	svg.classList.add("call-graph");
	svg.addEventListener("click", (event) => toggleSize(canvas, svg, event));
	canvas.replaceChildren(svg);
	return (pattern) => {
		for (const node of svg.querySelectorAll(".node")) {
			const lines = [...node.querySelectorAll("text")].map((text) => text.textContent ?? "");

			node.classList.toggle("unmatched", !lines.some((line) => pattern.test(line)));
		}
	};
}
