// The notice of processes whose samples are often cut or unnamed, each with a remedy.
import { withQuery } from "../common/address.js";
import { requestJson } from "../common/api.js";
import { byId, make } from "../common/dom.js";
import { describeFailure } from "../common/errors.js";
import { formatCount, formatShare } from "../common/format.js";

/**
 * @typedef {{process: string, total: number, cut: number, unnamed: number, affected: number, cause: string, module: string}} Gap
 * @typedef {{count: number, largest: Gap[]}} Gaps
 */

/** @param {string} text */
const code = (text) => make("code", {}, text);

/**
 * @param {Gap} gap
 * @param {boolean} isFromHere
 * @returns {(Node | string)[]}
 */
function explain({ cause, module }, isFromHere) {
	const place = module ? code(module) : "the program";
	const doctor = [code("flameagent doctor PID"), isFromHere ? " on this host" : " on its host"];

	switch (cause) {
		case "late_files":
			return ["Its files did not answer in time. Check the file system that they are on."];
		case "unnamed_jit":
			return ["Its generated code has no names. Unless that code was short-lived, its runtime must write a perf map: see ", ...doctor, "."];
		case "too_deep":
			return ["The stacks are deeper than the recorder followed. To merge them, give a function that they share in Filters, under “Start at function”."];
		case "copy_dropped":
			return ["There was no room to copy the stacks. Record at a lower frequency."];
		case "walks_skipped":
			return ["Context switches came too fast to walk each new stack. Record fewer processes."];
		case "no_unwind_rules":
			return ["Walks stop in ", place, ", for lack of unwind tables or frame pointers. Build it with ", code("-fasynchronous-unwind-tables"), "."];
		case "jit_without_frame_pointers":
			return ["Walks stop in generated code. Its runtime must keep frame pointers: see ", ...doctor, "."];
		case "no_symbols":
			return isFromHere
				? [place, " is stripped. Install its debug package on this host, and reload this page."]
				: ["No symbols were found for ", place, ". Record or convert the profile on a host that has it and its debug package."];
		default:
			return ["They are in code that no known file holds: see ", ...doctor, "."];
	}
}

/**
 * @param {Gaps | undefined} gaps
 * @param {string} side of a diff
 * @param {boolean} isFromHere
 */
function linesFor(gaps, side, isFromHere) {
	if (!gaps) return [];

	const more = gaps.count - gaps.largest.length;
	const lines = gaps.largest.map((gap) => {
		const state = [gap.cut && "cut", gap.unnamed && "unnamed"].filter(Boolean).join(" or ");
		const fact = `${side}${formatShare(gap.affected / gap.total)} of the samples${gap.process && ` of ${gap.process}`} are ${state}. `;

		return make("div", {}, make("b", {}, fact), ...explain(gap, isFromHere));
	});
	if (more) lines.push(make("div", {}, `${side}${formatCount(more)} more ${more === 1 ? "process has" : "processes have"} over 5% cut or unnamed. “Only this label”, in Filters, shows one.`));
	return lines;
}

export class GapNotice {
	#element = byId("gaps", HTMLElement);
	#shownUrl = "";

	/**
	 * Asks the server only when the samples are others, and not for each view of them.
	 * @param {import("./viewer.js").Source} source
	 * @param {string} where
	 */
	async show({ path, query, compare, isFromHere = false }, where) {
		const url = withQuery(`${path}.top.json`, { ...query, ...(where && { where }), rows: "1" });
		if (url === this.#shownUrl) return;

		this.#shownUrl = url;
		try {
			const top = /** @type {{gaps?: Gaps, before_gaps?: Gaps}} */ (await requestJson(url));

			if (url !== this.#shownUrl) return;
			this.#element.replaceChildren(...linesFor(top.before_gaps, "First: ", isFromHere), ...linesFor(top.gaps, compare ? "Second: " : "", isFromHere));
		} catch (failure) {
			if (url !== this.#shownUrl) return;
			this.#shownUrl = "";
			this.#element.textContent = `Cut and unnamed samples could not be counted: ${describeFailure(failure)}`;
		}
	}

	clear() {
		this.#shownUrl = "";
		this.#element.replaceChildren();
	}
}
