/** Spends 60, 30 and 10% of its time below three methods, which a lambda calls. */
public class Split {
	static volatile long sink;
	static int unit;

	// Only a poll or a call records which inlined method its code is of, and C2 leaves the poll out
	// of a loop that it can count.
	static long spin(int count) {
		long value = sink;
		for (double i = 0; i < count; i++) value = value * 31 + (value >>> 7) + 1;
		return value;
	}

	static void sixty() {
		sink = spin(6 * unit);
	}

	static void thirty() {
		sink = spin(3 * unit);
	}

	static void ten() {
		sink = spin(unit);
	}

	public static void main(String[] arguments) {
		Runnable round = () -> {
			unit = 20_000 + (int) (40_000 * Math.random()); // so that rounds do not keep step with ticks
			sixty();
			thirty();
			ten();
		};
		for (int i = 0; i < 200; i++) round.run();
		System.out.println("started");
		while (true) round.run();
	}
}
