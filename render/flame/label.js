// Fits names into boxes, as render/label.c does, but with the real font.
/* exported Labeller */

const ELLIPSIS = "\u2026";

/** @param {string} name */
function withoutFolders(name) {
	return name.replace(/( \(?)[^ ]*\//g, "$1");
}

/** @param {string} name */
function withoutTemplateArguments(name) {
	let result = "";
	let nesting = 0;
	let keptFrom = 0;
	for (let at = 0; at < name.length; at++) {
		if (name[at] === "<" && !nesting++) {
			result += name.slice(keptFrom, at + 1);
			keptFrom = at + 1;
		} else if (name[at] === ">" && nesting && !--nesting) {
			result += ELLIPSIS;
			keptFrom = at;
		}
	}
	return result + name.slice(keptFrom);
}

class Labeller {
	/**
	 * @param {number} size
	 * @param {string} family
	 */
	constructor(size, family) {
		this.size = size;
		this.context = /** @type {CanvasRenderingContext2D} */ (
			/** @type {HTMLCanvasElement} */ (
				document.createElementNS("http://www.w3.org/1999/xhtml", "canvas")
			).getContext("2d")
		);
		this.context.font = `${size}px ${family}`;
		/** @type {Map<string, number>} */
		this.widths = new Map();
	}

	/** @param {string} text a character, or a suffix */
	measure(text) {
		let width = this.widths.get(text);
		if (width === undefined) {
			width = this.context.measureText(text).width;
			this.widths.set(text, width);
		}
		return width;
	}

	/**
	 * The length of the longest start of `text` that fits.
	 * @param {string} text
	 * @param {number} width
	 */
	fittingLength(text, width) {
		let length = 0;
		for (const character of text) {
			width -= this.measure(character);
			if (width < 0) break;
			length += character.length;
		}
		return length;
	}

	/**
	 * @param {string} name
	 * @param {string} suffix is never cut
	 * @param {number} width
	 */
	fit(name, suffix, width) {
		width -= this.measure(suffix);
		if (width < this.size) return "";

		const fits = () => this.fittingLength(name, width) === name.length;
		if (!fits()) name = withoutFolders(name);
		if (!fits() && name.includes("::")) name = withoutTemplateArguments(name);
		while (!fits() && name.includes("::")) name = name.slice(name.indexOf("::") + 2);
		if (fits()) return name + suffix;

		const length = this.fittingLength(name, width - this.measure(ELLIPSIS));
		return length < 2 ? "" : name.slice(0, length) + ELLIPSIS + suffix;
	}
}
