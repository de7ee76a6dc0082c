// Keeps the keyboard's place. When the focused element is removed, hidden or disabled, the focus goes to
// the element that now has its data-key, or else to what is left around it, and never to the body.
import { byId } from "./dom.js";

/** @type {Element[]} the focused element, and then those that it was in */
let place = [];

/**
 * @param {Element} element
 * @returns {element is HTMLElement}
 */
function isUsable(element) {
	return element instanceof HTMLElement && element.checkVisibility() && !element.matches(":disabled");
}

/**
 * @param {ParentNode} within
 * @param {string} selector
 */
function firstUsable(within, selector) {
	return [...within.querySelectorAll(selector)].find(isUsable);
}

function restore() {
	const [focused, ...around] = place;
	if (!focused || isUsable(focused) || ![focused, document.body].includes(document.activeElement ?? focused)) return;

	const main = byId("main", HTMLElement);
	const key = focused.getAttribute("data-key");
	const rest = around.filter((each) => main.contains(each)).find(isUsable) ?? main;
	const heir = (key && firstUsable(document, `[data-key="${CSS.escape(key)}"]`)) || firstUsable(rest, "[data-heir], .fa-viewer, :scope > summary") || rest;

	if (heir.tabIndex < 0) heir.tabIndex = -1;
	heir.focus({ preventScroll: true });
}

export function keepFocus() {
	addEventListener("focusin", (event) => (place = event.composedPath().filter((each) => each instanceof Element)));
	// A click on nothing gives the focus up.
	addEventListener("pointerdown", ({ target }) => target instanceof Node && !place[0]?.contains(target) && (place = []));
	new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "disabled", "open"] });
}
