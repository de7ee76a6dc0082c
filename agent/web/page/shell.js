// What every page shares: the masthead, the theme and the closing of menus.
import { setAddress } from "./address.js";
import { serverStatus } from "./api.js";
import { byId, isDark } from "./dom.js";

function markCurrentPage() {
	const name = location.pathname.split("/").pop() || "timeline";
	const link = document.querySelector(`nav a[href="${name === "profile" ? "history" : name}"]`);

	link?.setAttribute("aria-current", "page");
	document.title = `${link?.textContent} · flameagent`;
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
byId("theme", HTMLButtonElement).addEventListener("click", switchTheme);
addEventListener("click", (event) => closeMenus(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());
serverStatus().then(
	(status) => (byId("host", HTMLElement).textContent = status.host),
	() => (byId("host", HTMLElement).textContent = "not connected"),
);
