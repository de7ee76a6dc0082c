// Orders a capture, follows it, and goes on to its graph.
import { parameter, setAddress, withQuery } from "./address.js";
import { requestJson, serverStatus } from "./api.js";
import { byId, field, setText, show, showError } from "./dom.js";
import { formatCount } from "./format.js";
import { ProcessList } from "./process_list.js";

/** @typedef {{id: string, name: string, state: string, seconds: number, elapsed: number, samples: number, profile?: string, error?: string}} Capture */

const POLL_MS = 250;

const form = byId("order", HTMLFormElement);
const frequency = byId("frequency", HTMLInputElement);
const processes = new ProcessList();

/**
 * Splits at spaces, except within quotes. Nothing is expanded.
 * @param {string} line
 */
function splitWords(line) {
	const word = /(?:"[^"]*"|'[^']*'|[^\s"'])+/g;

	if (line.replace(word, "").trim()) throw new Error("A quote is not closed.");
	return (line.match(word) ?? []).map((each) => each.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function startsProgram() {
	return field(form, "target").value === "program";
}

function readOrder() {
	const argv = startsProgram() ? splitWords(byId("command", HTMLInputElement).value) : undefined;
	const isOffCpu = field(form, "kind").value === "off-cpu";

	if (argv && !argv.length) throw new Error("Give the program to start.");
	if (!argv && !processes.pid) throw new Error("Choose a process from the list.");
	return {
		...(argv ? { argv } : { pid: processes.pid }),
		seconds: byId("seconds", HTMLInputElement).valueAsNumber,
		frequency: (!isOffCpu && frequency.valueAsNumber) || undefined,
		off_cpu: isOffCpu,
	};
}

async function showTarget() {
	const isProgram = startsProgram();
	const root = (await serverStatus()).run_root;

	show("process-tools", !isProgram);
	show("process-panel", !isProgram);
	show("program-panel", isProgram && root !== null);
	show("programs-off", isProgram && root === null);
	show("settings", !isProgram || root !== null);
	setText("run-root", root ?? "");
	frequency.placeholder = isProgram ? "997" : "99";
	frequency.disabled = field(form, "kind").value === "off-cpu";
}

/** @param {Capture} capture */
function showProgress(capture) {
	const progress = byId("progress", HTMLProgressElement);
	const samples = capture.samples ? ` · ${formatCount(capture.samples)} samples` : "";
	const isSampling = capture.state === "running";

	setText("running-name", `Capturing ${capture.name}`);
	setText("running-status", isSampling ? `${capture.elapsed.toFixed(1)} of ${capture.seconds} s${samples}` : "Naming the frames…");
	if (isSampling) progress.value = capture.elapsed / capture.seconds;
	else progress.removeAttribute("value");
	show("order", false);
	show("running", true);
}

/**
 * @param {string} path
 * @returns {Promise<Capture>} as it ended
 */
async function awaitEnd(path) {
	for (;;) {
		const capture = /** @type {Capture} */ (await requestJson(path));

		if (capture.state !== "running" && capture.state !== "finishing") return capture;
		showProgress(capture);
		await new Promise((resolve) => setTimeout(resolve, POLL_MS));
	}
}

/**
 * The id goes into the address, so that a reload finds the capture again.
 * @param {string} id
 */
async function follow(id) {
	const path = `api/captures/${encodeURIComponent(id)}`;

	setAddress({ id }, "replace");
	byId("cancel", HTMLButtonElement).onclick = () => requestJson(path, "DELETE").catch(showError);

	const capture = await awaitEnd(path).catch((/** @type {Error} */ failure) => ({ error: failure.message, profile: "" }));
	setAddress({ id: "" }, "replace");
	show("running", false);
	show("order", true);
	if (capture.error) throw new Error(capture.error);
	if (capture.profile) location.assign(withQuery("profile", { id: capture.profile }));
}

async function start() {
	const button = byId("start", HTMLButtonElement);

	showError();
	button.disabled = true;
	try {
		await follow(/** @type {Capture} */ (await requestJson("api/captures", "POST", readOrder())).id);
	} catch (failure) {
		showError(failure);
	}
	button.disabled = false;
}

form.addEventListener("change", () => showTarget().catch(showError));
form.addEventListener("submit", (event) => {
	event.preventDefault();
	start();
});
byId("refresh", HTMLButtonElement).addEventListener("click", () => processes.load().catch(showError));
showTarget().catch(showError);
processes.load().catch(showError);
if (parameter("id")) follow(parameter("id")).catch(showError);
