// The server speaks the command line's language. This puts it into the page's.
import { formatAmount, formatDate } from "./format.js";

/** @type {Record<string, string>} */
const CONTROLS = {
	focus: "“Focus”",
	where: "“Only this label”",
	ignore: "“Drop stacks through”",
	hide: "“Hide frames”",
	"root-at": "“Start at function”",
	"group-by": "“Group by”",
	compare: "“Compare by”",
	"off-cpu": "“Off-CPU”",
	"no-idle": "“Idle threads”",
};

/** @type {[RegExp, string][]} */
const PHRASES = [
	[/'\(\?i\)/g, "'"],
	[/--fold-recursion or --root-at/, "--focus or --root-at"],
	[/raise --node-drop or --edge-drop/, "narrow it with --focus"],
	[/; --input-format takes .*/, ""],
	[/, the --run-root/, ""],
	[/compress it, or raise --max-upload/, "compress it, or have the server's limit raised"],
	[/--engine perf only samples the CPU time.*/, "without root, the server can only capture CPU time"],
	[/the daemon records it with --(off-cpu|wall)/, "the daemon records it only when asked"],
];

/**
 * Times in the browser's zone, and durations as durations.
 * @param {string} text
 */
export function inPageUnits(text) {
	return text
		.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, formatDate)
		.replace(/\b(\d[\d,]*) (nanoseconds|microseconds)\b/g, (_, count, unit) => formatAmount(Number(count.replaceAll(",", "")), unit));
}

/**
 * Also names the page's controls in place of options. What is in quotes was typed, and stays.
 * @param {string} text
 */
export function inPageWords(text) {
	return PHRASES.reduce((result, [phrase, words]) => result.replace(phrase, words), inPageUnits(text)).replace(
		/(?<!\w)'[^']*'|--([a-z-]+)/g,
		(whole, option) => (Object.hasOwn(CONTROLS, option) ? CONTROLS[option] : whole),
	);
}
