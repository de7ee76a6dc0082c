// One profile from the history.
import { parameter, withQuery } from "./address.js";
import { profilePath, requestJson } from "./api.js";
import { byId, setText, show, showError } from "./dom.js";
import { formatDate } from "./format.js";
import { Viewer } from "./viewer.js";

try {
	const entry = /** @type {import("./api.js").Entry} */ (await requestJson(profilePath(parameter("id"))));

	document.title = `${entry.name} · flameagent`;
	setText("name", entry.name);
	setText("facts", `${entry.source === "capture" ? "Captured" : "Uploaded"} ${formatDate(entry.date)} · ${entry.summary}`);
	setText("warnings", entry.warnings ?? "");
	byId("compare", HTMLAnchorElement).href = withQuery("compare", { after: entry.id });
	show("about", true);
	new Viewer().show({ path: profilePath(entry.id), query: {}, isDiff: false, isFromHere: entry.source === "capture" });
} catch (failure) {
	showError(failure);
	show("missing", true);
}
