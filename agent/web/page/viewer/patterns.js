// What is typed into Search and the filters. Without capitals, each ignores case.

/** @param {string} text */
export function escapeRegex(text) {
	return text.replace(/[\\^$.*+?()[{|]/g, "\\$&");
}

/** @param {string} text */
function ignoresCase(text) {
	return !/\p{Lu}/u.test(text);
}

/**
 * One that is half typed is plain text.
 * @param {string} text
 */
export function searchPattern(text) {
	const flags = ignoresCase(text) ? "i" : "";

	try {
		return new RegExp(text, flags);
	} catch {
		return new RegExp(escapeRegex(text), flags);
	}
}

/**
 * A filter, as the server takes it.
 * @param {string} name
 * @param {string} text
 */
export function filterValue(name, text) {
	// The table of functions gives a whole name, which must not take in its namesake with capitals.
	if (["where", "group-by", "no-idle"].includes(name) || (name === "root-at" && /^\^.*\$$/.test(text))) return text;
	// As a regex, a pasted name such as [postgres+0x1a2b0] would be a set of letters, and match nearly every frame.
	if (/^\[[^[\]\\]+\+0x[0-9a-f]+\]$/.test(text)) return escapeRegex(text);
	return ignoresCase(text) && !text.startsWith("(?i)") ? `(?i)${text}` : text;
}
