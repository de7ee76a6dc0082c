// The store over time. One chosen range is drawn as a profile, and two as their difference.
import { parameter, setAddress, withQuery } from "./address.js";
import { requestJson, serverStatus } from "./api.js";
import { Chart, seriesName } from "./chart.js";
import { byId, field, make, setText, show, showError } from "./dom.js";
import { formatRange } from "./format.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {import("./chart.js").Range} Range
 * @typedef {import("./chart.js").Timeline} Timeline
 */

const DEFAULTS = { "off-cpu": "0", by: "process", span: "3600" };
const RANGE_NAMES = ["first", "second"];
const POLL_MS = 3000;
const LONG_SPAN = 21600;

const scope = byId("scope", HTMLFormElement);
const until = byId("until", HTMLInputElement);
const viewer = new Viewer(() => data && drawLegend(data));
const chart = new Chart(byId("chart", HTMLElement), chooseRange);

/** @type {Timeline | undefined} */
let data;
let latestLoad = 0;

/** @param {keyof DEFAULTS} name */
function setting(name) {
	return parameter(name) || DEFAULTS[name];
}

/** @returns {Range[]} */
function chosenRanges() {
	const ranges = RANGE_NAMES.map((name) => parameter(name).split("-").map(Number));

	return ranges.filter(([from, to]) => from < to).map(([from, to]) => ({ from, to }));
}

/** @param {Range[]} ranges */
function setRanges(ranges) {
	setAddress(Object.fromEntries(RANGE_NAMES.map((name, i) => [name, ranges[i] ? `${ranges[i].from}-${ranges[i].to}` : ""])));
	draw(true);
}

/** @param {Range | null} range */
function chooseRange(range) {
	setRanges(range ? [...chosenRanges().slice(0, 1), range] : []);
}

/**
 * A query takes every interval that it touches, so the ends are moved in a little.
 * @param {Range} range
 * @param {string} prefix
 */
function queryFor({ from, to }, prefix) {
	const inset = Math.min(0.05, (to - from) / 4);

	return { [`${prefix}from`]: `@${(from + inset).toFixed(3)}`, [`${prefix}to`]: `@${(to - inset).toFixed(3)}` };
}

/** @param {Range[]} ranges one, or the two of a diff */
function showGraph(ranges) {
	const isDiff = ranges.length > 1;
	const query = {
		...queryFor(ranges[ranges.length - 1], ""),
		...(isDiff && queryFor(ranges[0], "before-")),
		"off-cpu": setting("off-cpu"),
		"group-by": setting("by") === "unit" ? "unit,process" : "",
	};

	viewer.show({ path: "api/query", query, isDiff, isFromHere: true });
}

/** @param {Timeline} timeline */
function drawLegend(timeline) {
	const legend = byId("legend", HTMLElement);
	const focused = [...legend.children].indexOf(document.activeElement ?? legend);
	const buttons = timeline.series.map((name, i) => {
		const where = `${setting("by")}=${name}`;
		const isOn = parameter("where") === where;

		return make(
			"button",
			{
				className: "quiet",
				disabled: !name,
				title: isOn ? "Show all again" : "Show only this in the graph",
				ariaPressed: String(isOn),
				onclick: () => viewer.change({ where: isOn ? "" : where }),
			},
			make("span", { className: `swatch series-${i}` }),
			make("span", {}, seriesName(name)),
		);
	});

	legend.replaceChildren(...buttons);
	buttons[focused]?.focus();
}

/** @param {Range[]} ranges */
function drawSelection(ranges) {
	const hints = ["Drag across the chart to look at a range.", "Drag a second range to see what changed.", "Second minus first:"];
	const chips = ranges.map((range, i) =>
		make(
			"button",
			{ className: "chip", title: "Remove this range", onclick: () => setRanges(ranges.filter((other) => other !== range)) },
			make("b", { hidden: ranges.length < 2 }, ["1st", "2nd"][i]),
			formatRange(range),
		),
	);
	const swap = make("button", { className: "quiet", hidden: ranges.length < 2, onclick: () => setRanges(ranges.toReversed()) }, "⇄ Swap");

	byId("selection", HTMLElement).replaceChildren(make("span", { className: "muted" }, hints[ranges.length]), ...chips, swap);
}

/**
 * From the first interval to the last.
 * @param {Timeline} timeline
 * @returns {Range}
 */
function recordedRange({ from, to, columns }) {
	return { from: columns.at(0)?.from ?? from, to: columns.at(-1)?.to ?? to };
}

/** @param {boolean} isAsked by the user, rather than by a new interval */
function draw(isAsked) {
	if (!data) return;

	const ranges = chosenRanges();
	const recorded = recordedRange(data);
	const hasData = data.series.length > 0;
	show("overview", hasData || ranges.length > 0);
	// A young store fills the chart, rather than hide in its last pixels.
	chart.show(recorded.to - recorded.from < (data.to - data.from) / 2 ? { ...data, ...recorded } : data, ranges);
	drawLegend(data);
	if (isAsked) drawSelection(ranges);

	if (ranges.length) showGraph(ranges);
	else if (!hasData) viewer.hide();
	else if (isAsked || !viewer.isInUse) showGraph([recorded]);
}

/** @param {Timeline} timeline */
async function explainEmptiness(timeline) {
	const status = await serverStatus();
	const isEmpty = !timeline.series.length;
	const lacksWaits = isEmpty && setting("off-cpu") === "1";

	setText("store-dir", status.dir);
	show("no-waits", lacksWaits);
	show("no-interval", isEmpty && !lacksWaits && status.daemon);
	show("no-store", isEmpty && !lacksWaits && !status.daemon);
}

/** @param {Timeline} timeline */
function showScope(timeline) {
	const end = new Date(timeline.to * 1000);

	for (const name of /** @type {(keyof DEFAULTS)[]} */ (Object.keys(DEFAULTS))) field(scope, name).value = setting(name);
	if (document.activeElement !== until) until.valueAsNumber = Math.floor(timeline.to / 60 - end.getTimezoneOffset()) * 60000;
	byId("live", HTMLButtonElement).ariaPressed = String(!parameter("until"));
	byId("later", HTMLButtonElement).disabled = !parameter("until");
	setText("measure", `${setting("off-cpu") === "1" ? "Threads waiting" : "CPU cores in use"}, by ${setting("by")}`);
}

/** Live, times are the server's: its clock need not agree with ours. */
async function fetchTimeline() {
	const end = Number(parameter("until"));
	const times = end ? { from: `@${end - Number(setting("span"))}`, to: `@${end}` } : { from: `-${setting("span")}`, to: "now" };

	return /** @type {Timeline} */ (await requestJson(withQuery("api/timeline", { ...times, by: setting("by"), "off-cpu": setting("off-cpu") })));
}

/** @param {boolean} isAsked */
async function load(isAsked) {
	const thisLoad = ++latestLoad;
	const fresh = await fetchTimeline();

	if (thisLoad !== latestLoad) return;
	showError();
	if (!isAsked && (chart.isDragging || fresh.columns.at(-1)?.to === data?.columns.at(-1)?.to)) return;
	showScope(fresh);

	data = fresh;
	draw(isAsked);
	await explainEmptiness(fresh);
}

/** @param {Record<string, string>} changes */
function changeScope(changes) {
	setAddress(changes);
	load(true).catch(showError);
}

/** @param {number} time */
function travelTo(time) {
	changeScope({ until: time < Date.now() / 1000 - 60 ? String(Math.round(time)) : "" });
}

async function follow() {
	for (;;) {
		await new Promise((resolve) => setTimeout(resolve, Number(setting("span")) > LONG_SPAN ? 10 * POLL_MS : POLL_MS));
		if (!parameter("until") && !document.hidden) await load(false).catch(showError);
	}
}

scope.addEventListener("submit", (event) => event.preventDefault());
scope.addEventListener("change", ({ target }) => {
	if (target === until) travelTo(new Date(until.value).getTime() / 1000);
	else if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) changeScope({ [target.name]: target.value });
});
byId("earlier", HTMLButtonElement).addEventListener("click", () => data && travelTo(data.to - Number(setting("span")) / 2));
byId("later", HTMLButtonElement).addEventListener("click", () => data && travelTo(data.to + Number(setting("span")) / 2));
byId("live", HTMLButtonElement).addEventListener("click", () => changeScope({ until: parameter("until") || !data ? "" : String(Math.ceil(data.to)) }));
addEventListener("popstate", () => load(true).catch(showError));
load(true).catch(showError).then(follow);
