// Runs each function of shapes.ts for as many rounds as the argument says.
import * as shapes from "./shapes";

declare const process: { argv: string[] };

function burn(amount: number): number {
	let sum = 0;
	for (let i = 0; i < amount * 20000; i++) sum = (sum * 31 + i) % 1000003;
	return sum;
}

function round(): void {
	shapes.declared(burn);
	shapes.generic(burn, { size: 1 });
	shapes.arrow(burn);
	shapes.typedArrow(burn);
	shapes.bareArrow(burn);
	shapes.asyncArrow(burn);
	shapes.expression(burn);
	shapes.generator(burn).next();
	const ledger = new shapes.Ledger(burn);
	ledger.field(burn);
	ledger.method(burn);
	shapes.Ledger.create(burn);
	burn(ledger.balance & 1);
	shapes.table.property(burn);
	shapes.table.shorthand(burn);
	shapes.withCallback(burn);
}

for (let left = Number(process.argv[2]); left > 0; left--) round();
