/** Recursion DEPTH: spins at the bottom of that many calls of descend(), for ever. */
public class Recursion {
	static volatile long sink;

	// The counter is a long so that every JDK polls in the loop. Only a poll or a call records
	// which inlined method its code is of.
	static long spin(long value) {
		for (long i = 0; i < 100_000; i++) value = value * 31 + (value >>> 7) + i;
		return value;
	}

	static long descend(int depth) {
		if (depth > 1) return descend(depth - 1) + 1;
		if (sink == 0) System.out.println("started");
		for (int i = 0; i < 1000; i++) sink = spin(sink) | 1;
		return sink;
	}

	public static void main(String[] arguments) {
		int depth = Integer.parseInt(arguments[0]);
		while (true) descend(depth);
	}
}
