// Sends files to the server, and goes on to their graph.
import { withQuery } from "./common/address.js";
import { CONNECTION_LOST, failureOf, serverStatus } from "./common/api.js";
import { awaitServer, watched } from "./common/connection.js";
import { byId, make, setText, show } from "./common/dom.js";
import { attempt, describeFailure, showError } from "./common/errors.js";
import { formatSize } from "./common/format.js";

const drop = byId("drop", HTMLElement);
const picker = byId("files", HTMLInputElement);
const progress = byId("progress", HTMLProgressElement);

/**
 * @param {number} sent
 * @param {number} size
 */
function showProgress(sent, size) {
	if (sent < size) progress.value = sent / size;
	else progress.removeAttribute("value");
	setText("sending-status", sent < size ? `${formatSize(sent)} of ${formatSize(size)}` : "Reading it…");
}

/**
 * Not fetch(), which tells nothing of an upload's progress.
 * @param {File} file
 * @param {AbortSignal} signal
 * @returns {Promise<string>} the profile's id
 */
function send(file, signal) {
	const transfer = new XMLHttpRequest();

	setText("sending-name", file.name);
	showProgress(0, file.size);
	signal.onabort = () => transfer.abort();
	return new Promise((resolve, reject) => {
		transfer.upload.onprogress = (event) => showProgress(event.loaded, file.size);
		transfer.onabort = () => reject(signal.reason);
		transfer.onerror = () => {
			awaitServer();
			reject(new Error(CONNECTION_LOST));
		};
		transfer.onload = () =>
			transfer.status === 201
				? resolve(JSON.parse(transfer.responseText).id)
				: reject(failureOf(transfer.status, transfer.responseText));
		transfer.open("POST", withQuery("api/profiles", { name: file.name }));
		transfer.setRequestHeader("Flameagent-Cancel", "on-close");
		transfer.send(file);
	});
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 * @returns {Promise<{id?: string, line: HTMLElement}>} what became of it
 */
async function store(file, signal) {
	try {
		const limit = (await serverStatus()).max_upload;

		signal.throwIfAborted();
		// A browser that is refused in mid-upload only sees a broken connection.
		if (file.size > limit) throw new Error(`${file.name} is larger than ${formatSize(limit)}, the server’s limit. Compress it.`);

		const id = await watched(send(file, signal));
		return { id, line: make("p", {}, make("b", {}, "Stored: "), make("a", { href: pageFor([id]) }, file.name)) };
	} catch (failure) {
		const reason = signal.aborted ? "cancelled" : describeFailure(failure);
		const text = reason.startsWith(file.name) ? reason : `${file.name}: ${reason}`;

		return { line: make("p", { className: signal.aborted ? "muted" : "grew" }, make("b", {}, "Not stored: "), text) };
	}
}

/** @param {string[]} ids */
function pageFor(ids) {
	if (ids.length === 1) return withQuery("profile", { id: ids[0] });
	return ids.length === 2 ? withQuery("compare", { before: ids[0], after: ids[1] }) : "history";
}

/** @param {boolean} isSending */
function setSending(isSending) {
	show("drop", !isSending);
	show("sending", isSending);
}

/**
 * Goes on to the graph only if every file was stored. Otherwise it says what became of each.
 * @param {FileList | null | undefined} chosen
 */
async function upload(chosen) {
	const files = [...(chosen ?? [])].sort((a, b) => a.lastModified - b.lastModified);
	const outcomes = byId("outcomes", HTMLElement);
	const cancelling = new AbortController();
	const ids = [];

	picker.value = "";
	if (!files.length || drop.hidden) return;
	byId("cancel", HTMLButtonElement).onclick = () => cancelling.abort();
	outcomes.replaceChildren();
	setSending(true);
	for (const file of files) {
		const { id, line } = await store(file, cancelling.signal);

		if (id) ids.push(id);
		if (!id || files.length > 1) outcomes.append(line);
	}
	if (ids.length === files.length) location.assign(pageFor(ids));
	else setSending(false);
}

byId("choose", HTMLButtonElement).addEventListener("click", () => picker.click());
picker.addEventListener("change", () => attempt(() => upload(picker.files)));
addEventListener("pageshow", (event) => event.persisted && setSending(false));
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("dragover", (event) => {
	event.preventDefault();
	drop.classList.add("over");
});
addEventListener("drop", (event) => {
	event.preventDefault();
	drop.classList.remove("over");
	attempt(() => upload(event.dataTransfer?.files));
});
serverStatus().then((status) => setText("limit", `, up to ${formatSize(status.max_upload)}`), showError);
