// The colours of the timeline's labels. The browser remembers which label has which, so a process
// keeps its colour in every range and kind of time, and after a reload.

const COLOR_COUNT = 16;
const STORAGE_KEY = "flameagent-colors";

/**
 * A new label takes the colour that has been out of sight longest.
 * @param {(string | null)[]} names fewer than there are colours
 * @returns {string[]} a class for each
 */
export function seriesClasses(names) {
	/** @type {Map<string, number>} the last seen last */
	const colors = new Map(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]"));
	const classes = names.map((name) => {
		if (!name) return name === null ? "series-others" : "series-none";

		const isFull = colors.size >= COLOR_COUNT;
		const owner = isFull && !colors.has(name) ? ([...colors.keys()].find((each) => !names.includes(each)) ?? name) : name;
		const color = colors.get(owner) ?? colors.size;
		colors.delete(owner);
		colors.set(name, color);
		return `series-${color}`;
	});

	localStorage.setItem(STORAGE_KEY, JSON.stringify([...colors]));
	return classes;
}
