// One profile from the history.
import { onAddressChange, parameter, withQuery } from "./common/address.js";
import { profilePath, requestJson } from "./common/api.js";
import { byId, setText, show } from "./common/dom.js";
import { describeFailure } from "./common/errors.js";
import { formatDate } from "./common/format.js";
import { inPageUnits } from "./common/words.js";
import { Viewer } from "./viewer/viewer.js";
import { warningsOf } from "./viewer/warnings.js";

try {
	const entry = /** @type {import("./common/api.js").Entry} */ (await requestJson(profilePath(parameter("id"))));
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
