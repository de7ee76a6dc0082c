// The page's state lives in its address, so that every view can be shared and Back works.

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

/**
 * Changes some parameters. A new history entry is a new view, so it starts without a zoom.
 * @param {Record<string, string>} changes
 * @param {"push" | "replace"} how
 */
export function setAddress(changes, how = "push") {
	const now = Object.fromEntries(new URLSearchParams(location.search));
	const url = withQuery(location.pathname, { ...now, ...(how === "push" && { zoom: "" }), ...changes });

	if (how === "replace") history.replaceState(history.state, "", url + location.hash);
	else if (url !== location.pathname + location.search) history.pushState(null, "", url);
}
