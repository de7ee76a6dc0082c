// Reads what packing.c writes.
/* exported unpackNumbers, Names */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Uint8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));
const MORE_DIGITS = 32;
const NAMES_PER_BLOCK = 32;
const NAME_SEPARATOR = "\x7f";

/** @param {string} text */
function unpackNumbers(text) {
	const numbers = new Float64Array(text.length);
	let count = 0;
	for (let at = 0; at < text.length; ) {
		let digit = DIGIT_VALUES[text.charCodeAt(at++)];
		let number = digit % MORE_DIGITS;
		for (let scale = MORE_DIGITS; digit >= MORE_DIGITS; scale *= MORE_DIGITS) {
			digit = DIGIT_VALUES[text.charCodeAt(at++)];
			number += (digit % MORE_DIGITS) * scale;
		}
		numbers[count++] = number;
	}
	return numbers.subarray(0, count);
}

/** @param {string} block */
function unpackNames(block) {
	let name = "";
	return block.split(NAME_SEPARATOR).map((entry) => {
		let shared = 0;
		let at = 0;
		for (let digit = MORE_DIGITS; digit >= MORE_DIGITS; at++) {
			digit = DIGIT_VALUES[entry.charCodeAt(at)];
			shared += (digit % MORE_DIGITS) * MORE_DIGITS ** at;
		}
		return (name = name.slice(0, shared) + entry.slice(at));
	});
}

/** The names of the symbols. A block is unpacked when it is first needed, and most never are. */
class Names {
	/** @param {string[]} packed */
	constructor(packed) {
		this.packed = packed;
		/** @type {string[][]} */
		this.blocks = new Array(packed.length);
	}

	/** @param {number} index */
	block(index) {
		return (this.blocks[index] ??= unpackNames(this.packed[index]));
	}

	/** @param {number} symbol */
	of(symbol) {
		return this.block(Math.floor(symbol / NAMES_PER_BLOCK))[symbol % NAMES_PER_BLOCK];
	}

	/** @param {RegExp} pattern */
	test(pattern) {
		return this.packed.flatMap((_, index) => this.block(index).map((name) => pattern.test(name)));
	}
}
