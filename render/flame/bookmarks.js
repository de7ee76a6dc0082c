// Names a box so that it is found again among other samples, where its number means another box.
// A bookmark is NAME~HASH. The hash is of the names from the root on, which may be thousands.
/* exported Bookmarks */

const LONGEST_BOOKMARK_NAME = 200;
const FNV_PRIME = 0x01000193;

/** @param {string} name */
function bookmarkName(name) {
	return name.length > LONGEST_BOOKMARK_NAME ? [...name].slice(0, LONGEST_BOOKMARK_NAME).join("") : name;
}

class Bookmarks {
	/** @param {Tree} tree */
	constructor(tree) {
		this.tree = tree;
		/** @type {Map<string, number>} those that were made or found already */
		this.boxes = new Map([["", 0]]);
		/** @type {Map<number, number>} by symbol */
		this.nameHashes = new Map();
	}

	/** @param {string} bookmark */
	static nameIn(bookmark) {
		return bookmark.replace(/~[0-9a-z]+$/, "");
	}

	/**
	 * @param {number} callersHash
	 * @param {number} id
	 */
	pathHash(callersHash, id) {
		const { tree } = this;
		let own = this.nameHashes.get(tree.symbol[id]);
		if (own === undefined) {
			const name = tree.name(id);
			own = 1;
			for (let at = 0; at < name.length; at++) own = Math.imul(own ^ name.charCodeAt(at), FNV_PRIME);
			this.nameHashes.set(tree.symbol[id], own);
		}

		let hash = callersHash;
		for (let count = 0; count < tree.repeats[id]; count++) hash = (Math.imul(hash ^ (hash >>> 15), FNV_PRIME) + own) >>> 0;
		return hash;
	}

	/** @param {number} id */
	of(id) {
		if (!id) return "";

		const path = [];
		for (let at = id; at; at = this.tree.parent[at]) path.push(at);
		const hash = path.reduceRight((callers, at) => this.pathHash(callers, at), 0);
		const bookmark = `${bookmarkName(this.tree.name(id))}~${hash.toString(36)}`;
		this.boxes.set(bookmark, id);
		return bookmark;
	}

	/**
	 * The box with that path, or else the function's widest, or else -1. Old links hold a box's number.
	 * @param {string} bookmark
	 */
	find(bookmark) {
		if (/^\d+$/.test(bookmark)) return Number(bookmark) < this.tree.count ? Number(bookmark) : 0;

		const id = this.boxes.get(bookmark) ?? this.search(bookmark);
		this.boxes.set(bookmark, id);
		return id;
	}

	/** @param {string} bookmark */
	search(bookmark) {
		const { tree } = this;
		const name = Bookmarks.nameIn(bookmark);
		const wantedHash = parseInt(bookmark.slice(name.length + 1), 36);
		const hashes = new Uint32Array(tree.count);
		let widest = -1;

		for (let id = 1; id < tree.count; id++) {
			hashes[id] = this.pathHash(hashes[tree.parent[id]], id);
			if (bookmarkName(tree.name(id)) !== name) continue;
			if (hashes[id] === wantedHash) return id;
			if (widest < 0 || tree.weight(id) > tree.weight(widest)) widest = id;
		}
		return widest;
	}
}
