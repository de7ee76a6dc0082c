// Finding and making elements. Text from the server only ever becomes text nodes and attributes.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
	const found = document.getElementById(id);

	if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
	return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
	const element = Object.assign(document.createElement(tag), properties);

	element.append(...children);
	return element;
}

/**
 * Gives an element that is made anew at each drawing the key by which focus.js finds it again.
 * @template {HTMLElement} T
 * @param {string} key
 * @param {T} element
 */
export function keyed(key, element) {
	element.dataset.key = key;
	return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function makeSvg(tag, attributes, ...children) {
	const element = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
	element.append(...children);
	return element;
}

/**
 * A small bar.
 * @param {number} share from 0 to 1
 */
export function meter(share) {
	const bar = make("span", { className: "meter" });

	bar.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
	return bar;
}

/**
 * A form's field, or its group of radio buttons.
 * @param {HTMLFormElement} form
 * @param {string} name
 */
export function field(form, name) {
	return /** @type {Element & {value: string}} */ (form.elements.namedItem(name));
}

/**
 * @param {string} id
 * @param {boolean} isShown
 */
export function show(id, isShown) {
	byId(id, HTMLElement).hidden = !isShown;
}

/**
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
	byId(id, HTMLElement).textContent = text;
}

export function isDark() {
	const { theme } = document.documentElement.dataset;

	return theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
}
