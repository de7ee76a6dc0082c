// The table of running processes, of which one is chosen.
import { requestJson } from "./common/api.js";
import { byId, make, meter, show } from "./common/dom.js";

/** @typedef {{pid: number, name: string, command: string, user: string, cpu: number}} Process */

const MOST_ROWS = 200;

export class ProcessList {
	/** @type {Process[]} */
	#processes = [];
	#filter = byId("process-filter", HTMLInputElement);
	#pid = 0;

	constructor() {
		this.#filter.addEventListener("input", () => this.#draw());
	}

	/** The chosen process, or 0 when none is listed. */
	get pid() {
		return this.#pid;
	}

	async load() {
		this.#processes = /** @type {Process[]} */ (await requestJson("api/processes"));
		this.#draw();
	}

	#draw() {
		const word = this.#filter.value.trim().toLowerCase();
		const exact = this.#processes.filter((process) => String(process.pid) === word);
		const matching = this.#processes.filter((process) =>
			`${process.pid} ${process.name} ${process.user} ${process.command}`.toLowerCase().includes(word),
		);
		const shown = exact.length ? exact : matching.slice(0, MOST_ROWS);

		if (!shown.some((process) => process.pid === this.#pid)) this.#pid = shown[0]?.pid ?? 0;
		byId("processes", HTMLElement).replaceChildren(...shown.map((process) => this.#rowFor(process)));
		show("no-process", !shown.length);
	}

	/** @param {Process} process */
	#rowFor(process) {
		const radio = make("input", { type: "radio", name: "pid", checked: process.pid === this.#pid });
		const choose = () => {
			radio.checked = true;
			this.#pid = process.pid;
		};

		radio.addEventListener("change", choose);
		return make(
			"tr",
			{ onclick: choose },
			make("td", {}, make("label", {}, radio, process.name)),
			make("td", { className: "number muted" }, String(process.pid)),
			make("td", { className: "muted wide-only" }, process.user),
			make("td", { className: "command wide-only", title: process.command }, process.command),
			make("td", { className: "number" }, `${process.cpu.toFixed(0)}%`, meter(process.cpu / 100)),
		);
	}
}
