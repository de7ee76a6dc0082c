// One profile from the history.
import { onAddressChange, parameter, withQuery } from "./address.js";
import { profilePath, requestJson } from "./api.js";
import { byId, setText, show } from "./dom.js";
import { describeFailure } from "./errors.js";
import { formatDate } from "./format.js";
import { Viewer } from "./viewer.js";
import { warningsOf } from "./warnings.js";
import { inPageUnits } from "./words.js";

try {
	const entry = /** @type {import("./api.js").Entry} */ (await requestJson(profilePath(parameter("id"))));
	const viewer = new Viewer();
	const draw = () => viewer.show({ path: profilePath(entry.id), query: {}, isFromHere: entry.source === "capture" });

	document.title = `${entry.name} · flameagent`;
	setText("name", entry.name);
	setText("facts", `${entry.source === "capture" ? "Captured" : "Uploaded"} ${formatDate(entry.date)} · ${inPageUnits(entry.summary)}`);
	byId("warnings", HTMLElement).append(...warningsOf(entry));
	byId("compare", HTMLAnchorElement).href = withQuery("compare", { after: entry.id });
	show("about", true);
	onAddressChange(draw);
	draw();
} catch (failure) {
	setText("why-missing", describeFailure(failure));
	show("missing", true);
}
