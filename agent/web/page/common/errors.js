// How failures are shown. Those of an action go where they cannot be off screen: into the open dialog,
// or else into the notice that sticks to the top of the window.
import { byId } from "./dom.js";
import { inPageWords } from "./words.js";

/** @param {unknown} failure */
export function describeFailure(failure) {
	return inPageWords(failure instanceof Error ? failure.message : String(failure));
}

export function clearError() {
	for (const notice of document.querySelectorAll("#error, dialog .error")) notice.textContent = "";
}

/** @param {unknown} failure */
export function showError(failure) {
	(document.querySelector("dialog[open] .error") ?? byId("error", HTMLElement)).textContent = describeFailure(failure);
}

/**
 * Does what the user asked for. The last failure goes, and a new one shows.
 * @param {() => unknown} action
 */
export async function attempt(action) {
	clearError();
	try {
		await action();
	} catch (failure) {
		showError(failure);
	}
}
