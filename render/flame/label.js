// Fits names into boxes, as render/label.c and short_name.c do, but with the real font.
/* exported Labeller */

const ELLIPSIS = "\u2026";
const MOST_NESTED_TRAITS = 4;

// An operator that is written with brackets, or one character. LLVM writes "operator< <char>" with no blank.
const TOKEN = /->|[<>]=|\boperator(?:<=>|<<=|>>=|->\*|<<(?!\w)|>>|[<>]=|->|\(\)|\[\]|<(?!\w)|>)?|[^]/y;
const CLOSURE = /^(?:\{lambda|'lambda|\$_|\{closure|\{\{|\{shim)/;

/**
 * The end of the token at `at`, or of the pair of brackets that it opens. Angle brackets are not
 * counted within others, or after ")", where they may be comparisons.
 * @param {string} name
 * @param {number} at
 */
function partEnd(name, at) {
	let angles = 0;
	let others = 0;
	do {
		TOKEN.lastIndex = at;
		const token = TOKEN.exec(name)?.[0] ?? "";
		at += token.length;
		if (token === "(" || token === "[" || token === "{") {
			others++;
		} else if (others) {
			if (token === ")" || token === "]" || token === "}") others--;
			while (!others && angles && token === ")" && name[at] === "<") at++;
		} else if (token === "<") {
			angles++;
		} else if (token === ">" && angles) {
			angles--;
		}
	} while (at < name.length && (angles || others));
	return at;
}

/**
 * Where `text` first stands outside brackets, or the name's length.
 * @param {string} name
 * @param {string} text
 */
function findOutsideBrackets(name, text) {
	let at = 0;
	while (at < name.length && !name.startsWith(text, at)) at = partEnd(name, at);
	return at;
}

/** @param {string} name */
function withoutFolders(name) {
	return name.replace(/( \(?)[^ ]*\//g, (path, start) => (path.includes("::operator/") ? path : start));
}

/** @param {string} name */
function withoutTrait(name) {
	let tail = "";
	for (let count = 0; count < MOST_NESTED_TRAITS; count++) {
		const start = name[0] === "<" ? 0 : findOutsideBrackets(name, "::<impl ") + 2;
		if (start >= name.length) break;
		const end = partEnd(name, start);
		if (!name.startsWith("::", end)) break;

		tail = name.slice(end) + tail;
		name = name.slice(start + 1, end - 1);
		if (name.startsWith("impl ")) {
			name = name.slice("impl ".length);
			const traitEnd = findOutsideBrackets(name, " for ");
			if (traitEnd < name.length) name = name.slice(traitEnd + " for ".length);
		}
		name = name.slice(0, findOutsideBrackets(name, " as "));
	}
	return name + tail;
}

/** @param {string} name */
function withoutArguments(name) {
	let result = "";
	for (let at = 0, end; at < name.length; at = end) {
		const isList = name[at] === "<" || (name[at] === "(" && at > 0 && !" :".includes(name[at - 1]));
		end = name[at] === "{" ? at + 1 : partEnd(name, at);
		const isElided = isList && end - at > 3 && ">)".includes(name[end - 1]);
		result += isElided ? name[at] + ELLIPSIS + name[end - 1] : name.slice(at, end);
	}
	return result;
}

/** @param {string} name */
function withoutOuterScope(name) {
	return name.slice(findOutsideBrackets(name, "::") + 2);
}

/**
 * The length of the name less its scopes. A closure has no name of its own.
 * @param {string} name
 */
function ownLength(name) {
	let length = name.length;
	let isAfterClosure = false;
	for (let rest = name; rest; rest = withoutOuterScope(rest)) {
		const callsClosure = isAfterClosure && rest.startsWith("operator()");
		isAfterClosure = CLOSURE.test(rest);
		if (!isAfterClosure && !callsClosure && rest[0] !== "<") length = rest.length;
		if (rest.startsWith("operator ")) break;
	}
	return length;
}

/** The "java.util." of "java.util.HashMap.get". */
const PACKAGE = /^(?:[a-z]\w*\.)+(?=[A-Z][^ .]*\.[^ ]+$)/;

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
		if (!fits() && name.includes("::")) {
			name = withoutTrait(name);
			if (!fits()) name = withoutArguments(name);
			const shortest = ownLength(name);
			while (name.length > shortest && !fits()) name = withoutOuterScope(name);
		} else if (!fits() && PACKAGE.test(name)) {
			name = name.replace(PACKAGE, "");
			if (!fits()) name = name.slice(name.indexOf(".") + 1);
		}
		if (fits()) return name + suffix;

		const length = this.fittingLength(name, width - this.measure(ELLIPSIS));
		return length < 2 ? "" : name.slice(0, length) + ELLIPSIS + suffix;
	}
}
