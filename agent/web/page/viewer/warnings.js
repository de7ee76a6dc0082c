// What the history says was wrong with a profile.
import { make } from "../common/dom.js";
import { inPageWords } from "../common/words.js";

/** As capture_run.c ends a warning. The program's own words follow. */
const BEFORE_STDERR = /(?<=its standard error ended with:)\n([^]*)/;

/**
 * @param {import("../common/api.js").Entry | undefined} entry
 * @param {string} side of a diff
 */
export function warningsOf(entry, side = "") {
	if (!entry?.warnings) return [];

	const [warnings, stderr] = entry.warnings.split(BEFORE_STDERR);
	return [make("div", {}, make("b", {}, side), inPageWords(warnings), stderr ? make("pre", {}, stderr) : "")];
}
