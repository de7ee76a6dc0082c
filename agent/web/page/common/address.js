// All that a page shows follows from its address, so that every view can be shared and Back works.
// Controls only change the address, and pages draw themselves when it has changed.

/** @param {string} name */
export function parameter(name) {
	return new URLSearchParams(location.search).get(name) ?? "";
}

/**
 * A relative URL. Empty values are left out.
 * @param {string} path
 * @param {Record<string, string>} values
 */
export function withQuery(path, values) {
	const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();

	return query ? `${path}?${query}` : path;
}

/** @param {Record<string, string>} changes */
export function addressWith(changes) {
	return withQuery(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/**
 * Changes some parameters. Back undoes a "push".
 * @param {Record<string, string>} changes
 * @param {"push" | "replace"} how
 */
export function setAddress(changes, how = "push") {
	const url = addressWith(changes);
	const isOther = url !== addressWith({});

	if (how === "replace") history.replaceState(null, "", url + location.hash);
	else if (isOther) history.pushState(null, "", url);
	if (isOther) dispatchEvent(new Event("addresschange"));
}

/** @param {() => void} draw */
export function onAddressChange(draw) {
	for (const type of ["addresschange", "popstate"]) addEventListener(type, draw);
}
