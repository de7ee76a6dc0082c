// What every page shares: the masthead, the theme, the focus and the closing of menus.
import { setAddress } from "./address.js";
import { isUnderWay, listCaptures, serverStatus } from "./api.js";
import { pause } from "./connection.js";
import { byId, isDark, setText } from "./dom.js";
import { clearError, showError } from "./errors.js";
import { keepFocus } from "./focus.js";

const CAPTURE_POLL_MS = 2000;

function markCurrentPage() {
	const name = location.pathname.split("/").pop() || "timeline";
	const link = document.querySelector(`nav a[href="${name === "profile" ? "history" : name}"]`);

	link?.setAttribute("aria-current", "page");
	document.title = `${link?.textContent} · flameagent`;
}

/** The Capture page has a mark while one is under way. */
async function markCaptures() {
	const link = byId("capture-link", HTMLElement);

	while (link.classList.toggle("busy", (await listCaptures()).some(isUnderWay))) {
		link.title = "A capture is under way";
		await pause(CAPTURE_POLL_MS);
	}
	link.title = "";
}

function switchTheme() {
	const theme = isDark() ? "light" : "dark";

	document.documentElement.dataset.theme = theme;
	localStorage.setItem("flameagent-theme", theme);
	dispatchEvent(new Event("themechange"));
}

/** @param {EventTarget | null} [spared] */
function closeMenus(spared) {
	for (const menu of document.querySelectorAll(".menu[open]"))
		if (!(spared instanceof Node && menu.firstElementChild?.contains(spared))) menu.removeAttribute("open");
}

// The cookie has the token now, and the address must be safe to share.
setAddress({ token: "" }, "replace");
markCurrentPage();
keepFocus();
byId("dismiss", HTMLButtonElement).addEventListener("click", clearError);
byId("theme", HTMLButtonElement).addEventListener("click", switchTheme);
addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());
serverStatus().then((status) => setText("host", status.host), showError);
markCaptures().catch(showError);
