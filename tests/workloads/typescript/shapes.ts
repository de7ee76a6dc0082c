// Every way to write a function. Each spends its time in the `work` that it is given.
type Work = (amount: number) => number;

export function declared(work: Work): number {
	return work(1) + 1;
}

export function generic<T extends { size: number }>(work: Work, box: T): number {
	return work(box.size) + 2;
}

export const arrow = (work: Work): number => work(1) + 3;

export const typedArrow: (work: Work) => number = (work) => work(1) + 4;

// prettier-ignore
export const bareArrow = work => work(1) + 5;

export const asyncArrow = async (work: Work) => work(1) + 6;

export const expression = function (work: Work): number {
	return work(1) + 7;
};

export function* generator(work: Work) {
	yield work(1) + 8;
}

export class Ledger {
	total: number;
	field = (work: Work) => work(1) + 9;

	constructor(private work: Work) {
		this.total = work(1) + 10;
	}

	method(work: Work): number {
		return this.#hidden(work) + 11;
	}

	#hidden(work: Work): number {
		return work(1) + 12;
	}

	public static async create(work: Work) {
		return work(1) + 13;
	}

	get balance(): number {
		return this.work(1) + 14;
	}
}

export const table = {
	property: (work: Work) => work(1) + 15,
	shorthand(work: Work) {
		return work(1) + 16;
	},
};

export function withCallback(work: Work): number {
	const ünïcode = "😀😀", afterEmoji = (size: number) => work(size) + ünïcode.length;
	const mapped = [1].map((size) => afterEmoji(size) + 17);
	return mapped[0] + afterEmoji(0);
}
