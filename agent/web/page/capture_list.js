// The captures under way, whoever started them, and how those ended that were seen or are the latest.
import { withQuery } from "./common/address.js";
import { isUnderWay, request } from "./common/api.js";
import { byId, make } from "./common/dom.js";
import { attempt, describeFailure } from "./common/errors.js";
import { formatCount } from "./common/format.js";

/** @typedef {import("./common/api.js").Capture} Capture */

class Card {
	#title = make("h2", {});
	#progress = make("progress", { ariaLabel: "Time captured" });
	#status = make("p", { className: "muted" });
	#cancel = make("button", {}, "Cancel");
	#hasEnded = false;
	element = make("section", { className: "card padded job" }, this.#title, this.#progress, this.#status, this.#cancel);

	/** @param {string} id */
	constructor(id) {
		this.#cancel.dataset.heir = "";
		this.#cancel.onclick = () => attempt(() => request(`api/captures/${encodeURIComponent(id)}`, { method: "DELETE" }));
	}

	/** @param {Capture} capture */
	show(capture) {
		if (isUnderWay(capture)) this.#showProgress(capture);
		else if (!this.#hasEnded) this.#showEnd(capture);
	}

	/** @param {Capture} capture */
	#showProgress({ name, state, samples, elapsed, seconds }) {
		const count = samples ? ` · ${formatCount(samples)} samples` : "";

		this.#title.textContent = `Capturing ${name}`;
		this.#status.textContent = state === "running" ? `${elapsed.toFixed(1)} of ${seconds} s${count}` : "Naming the frames…";
		if (state === "running") this.#progress.value = elapsed / seconds;
		else this.#progress.removeAttribute("value");
	}

	/** @param {Capture} capture */
	#showEnd({ name, state, profile, error, stderr }) {
		this.#hasEnded = true;
		this.#title.textContent = profile ? `Captured ${name}` : `The capture of ${name} failed`;
		this.element.hidden = state === "cancelled";
		this.element.replaceChildren(this.#title);
		if (profile) this.element.append(make("a", { className: "button", href: withQuery("profile", { id: profile }) }, "Open"));
		if (error) this.element.append(make("p", { className: "notice error", role: "alert" }, describeFailure(error)));
		if (stderr) this.element.append(make("p", { className: "muted" }, "Its standard error ended with:"), make("pre", {}, stderr));
	}
}

export class CaptureList {
	/** @type {Map<string, Card>} */
	#cards = new Map();

	/** @param {Capture[]} captures newest first */
	show(captures) {
		for (const [id, card] of this.#cards) if (!captures.some((capture) => capture.id === id)) card.element.remove();
		for (const capture of captures.toReversed()) {
			if (!this.#cards.has(capture.id) && (isUnderWay(capture) || capture === captures[0])) {
				const card = new Card(capture.id);

				this.#cards.set(capture.id, card);
				byId("captures", HTMLElement).prepend(card.element);
			}
			this.#cards.get(capture.id)?.show(capture);
		}
	}

	/** A new capture takes the place of those that have ended. */
	dismissEnded() {
		for (const { element } of this.#cards.values()) element.hidden ||= !element.querySelector("progress");
	}
}
