// The store over time. One chosen range is drawn as a profile, and two as their difference.
import { Chart, seriesName } from "./chart.js";
import { onAddressChange, parameter, setAddress, withQuery } from "./common/address.js";
import { requestJson, serverStatus } from "./common/api.js";
import { pause } from "./common/connection.js";
import { byId, field, keyed, make, setText, show } from "./common/dom.js";
import { describeFailure } from "./common/errors.js";
import { formatRange, formatZone } from "./common/format.js";
import { MatchChart } from "./matches.js";
import { seriesClasses } from "./series_colors.js";
import { changeView, Viewer } from "./viewer/viewer.js";

/**
 * @typedef {import("./chart.js").Range} Range
 * @typedef {import("./chart.js").Timeline} Timeline
 */

const DEFAULTS = { "off-cpu": "0", by: "process", span: "3600" };
/** @type {Record<string, {measure: string, query: Record<string, string>}>} by the setting "off-cpu" */
const KINDS = {
	0: { measure: "CPU cores in use", query: {} },
	1: { measure: "Threads waiting", query: { "off-cpu": "1" } },
	wall: { measure: "Threads", query: { wall: "1" } },
};
const RANGE_NAMES = ["first", "second"];
const POLL_MS = 3000;
const LONG_SPAN = 21600;

const scope = byId("scope", HTMLFormElement);
const until = byId("until", HTMLInputElement);
const viewer = new Viewer();
const chart = new Chart(byId("chart", HTMLElement), chooseRange);
const matchChart = new MatchChart(chart);

/** @type {Timeline | undefined} */
let data;
let dataUrl = "";
let latestLoad = 0;
/** Whether a time is half typed. */
let isTypingTime = false;

/** @param {keyof DEFAULTS} name */
function setting(name) {
	return parameter(name) || DEFAULTS[name];
}

/** @returns {Range[]} */
function chosenRanges() {
	const ranges = RANGE_NAMES.map((name) => parameter(name).split("-").map(Number));

	return ranges.filter(([from, to]) => from < to).map(([from, to]) => ({ from, to }));
}

/** Whether the graph follows new intervals. With a range chosen, only the chart does. */
function isLive() {
	return !parameter("until") && !chosenRanges().length;
}

/** @param {Range[]} ranges */
function rangeParameters(ranges) {
	return Object.fromEntries(RANGE_NAMES.map((name, i) => [name, ranges[i] ? `${ranges[i].from}-${ranges[i].to}` : ""]));
}

/** @param {Range[]} ranges */
function setRanges(ranges) {
	if (ranges.length || chosenRanges().length) changeView(rangeParameters(ranges));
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

function kindQuery() {
	return { ...chosenKind().query, "group-by": setting("by") === "unit" ? "unit,process" : "" };
}

/**
 * @param {Range[]} ranges one, or the two of a diff
 * @param {boolean} isRefresh
 */
function showGraph(ranges, isRefresh) {
	const isDiff = ranges.length > 1;
	const query = {
		...queryFor(ranges[ranges.length - 1], ""),
		...(isDiff && queryFor(ranges[0], "before-")),
		...kindQuery(),
	};

	return viewer.show({ path: "api/query", query, compare: isDiff ? "rate" : undefined, isFromHere: true, pin: rangeParameters(ranges) }, isRefresh);
}

/** @param {Timeline} timeline */
function drawLegend(timeline) {
	const classes = seriesClasses(timeline.series);
	const buttons = timeline.series.map((name, i) => {
		const where = `${setting("by")}=${name}`;
		const isOn = parameter("where") === where;

		const button = make(
			"button",
			{
				className: "quiet",
				disabled: !name,
				title: isOn ? "Show all again" : "Show only this in the graph",
				ariaPressed: String(isOn),
				onclick: () => changeView({ where: isOn ? "" : where }),
			},
			make("span", { className: `swatch ${classes[i]}` }),
			make("span", {}, seriesName(name)),
		);
		return keyed(`legend ${name}`, button);
	});

	byId("legend", HTMLElement).replaceChildren(...buttons);
}

/**
 * @param {Range[]} ranges
 * @param {Range} whole
 */
function drawSelection(ranges, whole) {
	const hints = [`The graph shows ${formatRange(whole)}. Drag to choose a range.`, "Drag a second range to see what changed.", "Second minus first:"];
	const chips = ranges.map((range, i) => {
		const remove = () => {
			byId("chart", HTMLElement).focus({ preventScroll: true });
			setRanges(ranges.filter((other) => other !== range));
		};
		const order = make("b", { hidden: ranges.length < 2 }, ["1st", "2nd"][i]);

		return keyed(`range ${i}`, make("button", { className: "chip", title: "Remove this range", onclick: remove }, order, formatRange(range)));
	});
	const swap = make("button", { className: "quiet", hidden: ranges.length < 2, onclick: () => setRanges(ranges.toReversed()) }, "⇄ Swap");

	byId("selection", HTMLElement).replaceChildren(make("span", { className: "muted" }, hints[ranges.length]), ...chips, keyed("swap", swap));
}

/** @param {Timeline} timeline */
function drawResolution({ columns }) {
	const parts = [...new Set(columns.map((column) => column.resolution))].flatMap((seconds) => {
		const aged = columns.filter((column) => column.resolution === seconds);
		const range = formatRange({ from: aged[0].from, to: aged[aged.length - 1].to });

		return seconds ? `steps of ${seconds % 3600 ? `${Math.round(seconds / 60)} min` : `${seconds / 3600} h`} for ${range}` : [];
	});

	show("resolution", parts.length > 0);
	setText("resolution", `Aged to ${parts.join("; ")}. Totals there are exact, and rare stacks are thinned.`);
}

/**
 * From the first interval to the last.
 * @param {Timeline} timeline
 * @returns {Range}
 */
function recordedRange({ from, to, columns }) {
	return { from: columns.at(0)?.from ?? from, to: columns.at(-1)?.to ?? to };
}

/**
 * @param {Timeline} timeline
 * @param {boolean} isRefresh for a new interval, rather than for the user
 */
async function draw(timeline, isRefresh) {
	const ranges = chosenRanges();
	const recorded = recordedRange(timeline);
	const hasGraph = timeline.series.length > 0 || ranges.length > 0;
	// A young store fills the chart, rather than hide in its last pixels.
	const isYoung = recorded.to - recorded.from < (timeline.to - timeline.from) / 2;

	show("overview", hasGraph);
	chart.show(isYoung ? { ...timeline, ...recorded } : timeline, ranges, recorded);
	drawLegend(timeline);
	matchChart.show(hasGraph ? { ...queryFor(recorded, ""), ...kindQuery() } : undefined);
	drawResolution(timeline);
	drawSelection(ranges, recorded);
	await Promise.all([hasGraph ? showGraph(ranges.length ? ranges : [recorded], isRefresh) : viewer.hide(), explainEmptiness(timeline)]);
}

/** @param {Timeline} timeline */
async function explainEmptiness(timeline) {
	const status = await serverStatus();
	const isEmpty = !timeline.series.length;
	const lacksWaits = isEmpty && chosenKind() !== KINDS[0];

	setText("store-dir", status.dir);
	show("no-waits", isEmpty && chosenKind() === KINDS[1]);
	show("no-wall", isEmpty && chosenKind() === KINDS.wall);
	show("no-interval", isEmpty && !lacksWaits && status.daemon);
	show("no-store", isEmpty && !lacksWaits && !status.daemon);
}

/** @param {number} time */
function showUntil(time) {
	until.valueAsNumber = Math.floor(time / 60 - new Date(time * 1000).getTimezoneOffset()) * 60000;
}

function showScope() {
	const zone = formatZone(Number(parameter("until")) || Date.now() / 1000);

	for (const name of /** @type {(keyof DEFAULTS)[]} */ (Object.keys(DEFAULTS))) field(scope, name).value = setting(name);
	byId("live", HTMLButtonElement).ariaPressed = String(isLive());
	byId("later", HTMLButtonElement).disabled = !parameter("until");
	setText("measure", `${chosenKind().measure}, by ${setting("by")} · times in ${zone}`);
}

function chosenKind() {
	return KINDS[setting("off-cpu")] ?? KINDS[0];
}

/** Live, times are the server's: its clock need not agree with ours. */
function timelineUrl() {
	const end = Number(parameter("until"));
	const times = end ? { from: `@${end - Number(setting("span"))}`, to: `@${end}` } : { from: `-${setting("span")}`, to: "now" };

	return withQuery("api/timeline", { ...times, by: setting("by"), ...chosenKind().query });
}

/** @param {boolean} isPoll */
async function load(isPoll) {
	const thisLoad = ++latestLoad;
	const url = timelineUrl();
	const isRefresh = isPoll && url === dataUrl;

	try {
		const fresh = /** @type {Timeline} */ (await requestJson(url));

		if (thisLoad !== latestLoad || url !== timelineUrl()) return;
		setText("timeline-error", "");
		if (!isTypingTime && !(isRefresh && document.activeElement === until)) showUntil(fresh.to);
		if (isRefresh && (chart.isDragging || fresh.columns.at(-1)?.to === data?.columns.at(-1)?.to)) return;
		data = fresh;
		dataUrl = url;
		await draw(fresh, isRefresh);
	} catch (failure) {
		if (thisLoad === latestLoad) setText("timeline-error", describeFailure(failure));
	}
}

function showAddress() {
	showScope();
	return data && dataUrl === timelineUrl() ? draw(data, false) : load(false);
}

/** @param {number} time */
function travelTo(time) {
	setAddress({ until: time < Date.now() / 1000 - 60 ? String(Math.round(time)) : "" });
}

function travelToTypedTime() {
	isTypingTime = false;
	if (until.value) travelTo(new Date(until.value).getTime() / 1000);
	else if (data) showUntil(data.to);
}

/** Each graph is drawn before the next is asked for, however slow the server is. */
async function follow() {
	for (;;) {
		await pause(Number(setting("span")) > LONG_SPAN ? 10 * POLL_MS : POLL_MS);
		if (!parameter("until") && !document.hidden) await load(true);
	}
}

// Each typed digit makes a valid time, so typing counts at Enter or on leaving. The picker counts at once.
until.addEventListener("keydown", ({ key }) => {
	if (key === "Enter") travelToTypedTime();
	else if (/^(\w|Arrow(Up|Down)|Backspace|Delete)$/.test(key)) isTypingTime = true;
});
until.addEventListener("blur", () => isTypingTime && travelToTypedTime());
scope.addEventListener("submit", (event) => event.preventDefault());
scope.addEventListener("change", ({ target }) => {
	const { name, value } = /** @type {HTMLInputElement} */ (target);

	if (target !== until) changeView({ [name]: value });
	else if (!isTypingTime) travelToTypedTime();
});
byId("earlier", HTMLButtonElement).addEventListener("click", () => data && travelTo(data.to - Number(setting("span")) / 2));
byId("later", HTMLButtonElement).addEventListener("click", () => data && travelTo(data.to + Number(setting("span")) / 2));
byId("live", HTMLButtonElement).addEventListener("click", () =>
	setAddress(isLive() && data ? { until: String(Math.ceil(data.to)) } : { until: "", ...rangeParameters([]) }),
);
// An old link numbers its box, which among other samples would be another function.
if (!chosenRanges().length && /^\d+$/.test(parameter("zoom"))) setAddress({ zoom: "" }, "replace");
onAddressChange(showAddress);
showAddress().then(follow);
