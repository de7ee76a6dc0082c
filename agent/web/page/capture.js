// Orders a capture, follows it, and goes on to its graph.
import { CaptureList } from "./capture_list.js";
import { parameter, setAddress, withQuery } from "./common/address.js";
import { isUnderWay, listCaptures, requestJson, serverStatus } from "./common/api.js";
import { pause } from "./common/connection.js";
import { byId, field, setText, show } from "./common/dom.js";
import { attempt, showError } from "./common/errors.js";
import { ProcessList } from "./process_list.js";

const BUSY_POLL_MS = 250;
const IDLE_POLL_MS = 3000;

const form = byId("order", HTMLFormElement);
const frequency = byId("frequency", HTMLInputElement);
const processes = new ProcessList();
const captures = new CaptureList();

let isStarting = false;
/** Ends the pause between two polls. */
let pollNow = () => {};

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
	const kind = field(form, "kind").value;

	if (argv && !argv.length) throw new Error("Give the program to start.");
	if (!argv && !processes.pid) throw new Error("Choose a process from the list.");
	return {
		...(argv ? { argv } : { pid: processes.pid }),
		seconds: byId("seconds", HTMLInputElement).valueAsNumber,
		frequency: (kind !== "off-cpu" && frequency.valueAsNumber) || undefined,
		off_cpu: kind === "off-cpu",
		wall: kind === "wall",
		wakers: kind !== "cpu" && byId("wakers", HTMLInputElement).checked,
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
	byId("wakers", HTMLInputElement).disabled = field(form, "kind").value === "cpu";
}

/**
 * The capture in the address is the one that this page started, and leads on to its graph.
 * @returns {Promise<boolean>} whether any is under way
 */
async function poll() {
	const id = parameter("id");
	const all = await listCaptures();
	const own = all.find((capture) => capture.id === id);

	if (id !== parameter("id")) return true;
	captures.show(all);
	show("order", !own || !isUnderWay(own));
	if (id && !own) showError("That capture is no longer known: the server was restarted. If it had ended, it is in the history.");
	if (!own || !isUnderWay(own)) setAddress({ id: "" }, "replace");
	if (own?.profile) location.assign(withQuery("profile", { id: own.profile }));
	return all.some(isUnderWay);
}

async function follow() {
	for (;;) {
		const woken = new Promise((resolve) => (pollNow = () => resolve(undefined)));
		const isBusy = await poll().catch(showError);

		await Promise.race([woken, pause(isBusy ? BUSY_POLL_MS : IDLE_POLL_MS)]);
	}
}

async function start() {
	const { id } = /** @type {import("./common/api.js").Capture} */ (await requestJson("api/captures", "POST", readOrder()));

	captures.dismissEnded();
	setAddress({ id }, "replace");
	pollNow();
}

form.addEventListener("change", () => showTarget().catch(showError));
form.addEventListener("submit", async (event) => {
	event.preventDefault();
	if (isStarting || parameter("id")) return;
	isStarting = true;
	form.ariaBusy = "true";
	await attempt(start);
	form.ariaBusy = "false";
	isStarting = false;
});
byId("refresh", HTMLButtonElement).addEventListener("click", () => attempt(() => processes.load()));
showTarget().catch(showError);
processes.load().catch(showError);
follow();
