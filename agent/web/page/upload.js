// Sends files to the server, and goes on to their graph.
import { withQuery } from "./address.js";
import { failureOf, serverStatus, UNREACHABLE } from "./api.js";
import { byId, setText, show, showError } from "./dom.js";
import { formatSize } from "./format.js";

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
 * @returns {Promise<string>} the profile's id
 */
function send(file) {
	const transfer = new XMLHttpRequest();

	setText("sending-name", file.name);
	showProgress(0, file.size);
	byId("cancel", HTMLButtonElement).onclick = () => transfer.abort();
	return new Promise((resolve, reject) => {
		transfer.upload.onprogress = (event) => showProgress(event.loaded, file.size);
		transfer.onabort = reject;
		transfer.onerror = () => reject(new Error(`${file.name} could not be sent. ${UNREACHABLE}`));
		transfer.onload = () =>
			transfer.status === 201
				? resolve(JSON.parse(transfer.responseText).id)
				: reject(failureOf(transfer.status, transfer.responseText));
		transfer.open("POST", withQuery("api/profiles", { name: file.name }));
		transfer.send(file);
	});
}

/**
 * A browser that is refused in mid-upload only sees a broken connection, so this is checked first.
 * @param {File[]} files
 */
async function checkSizes(files) {
	const limit = (await serverStatus()).max_upload;
	const large = files.find((file) => file.size > limit);

	if (large) throw new Error(`${large.name} is larger than ${formatSize(limit)}; compress it, or raise --max-upload`);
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

/** @param {FileList | null | undefined} chosen */
async function upload(chosen) {
	const files = [...(chosen ?? [])].sort((a, b) => a.lastModified - b.lastModified);
	const ids = [];

	picker.value = "";
	if (!files.length || drop.hidden) return;
	showError();
	try {
		await checkSizes(files);
		setSending(true);
		for (const file of files) ids.push(await send(file));
		location.assign(pageFor(ids));
	} catch (failure) {
		showError(failure);
		setSending(false);
	}
}

byId("choose", HTMLButtonElement).addEventListener("click", () => picker.click());
picker.addEventListener("change", () => upload(picker.files));
addEventListener("pageshow", (event) => event.persisted && setSending(false));
addEventListener("dragleave", () => drop.classList.remove("over"));
addEventListener("dragover", (event) => {
	event.preventDefault();
	drop.classList.add("over");
});
addEventListener("drop", (event) => {
	event.preventDefault();
	drop.classList.remove("over");
	upload(event.dataTransfer?.files);
});
serverStatus().then((status) => setText("limit", `, up to ${formatSize(status.max_upload)}`), showError);
