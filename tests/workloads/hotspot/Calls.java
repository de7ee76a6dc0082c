/** Tiny methods that call each other, so that most samples fall in prologues, epilogues and stubs. */
public class Calls {
	interface Step {
		int take(int value);
	}

	static class One implements Step {
		public int take(int value) {
			return leaf(value);
		}
	}

	static class Two implements Step {
		public int take(int value) {
			return interpreted(value, 1, 2, 3, 4, 5, 6, 7);
		}
	}

	static class Three implements Step {
		public int take(int value) {
			return value + 3;
		}
	}

	static int leaf(int value) {
		return value * 3;
	}

	/** The test keeps this one from being compiled. */
	static int interpreted(int value, int a, int b, int c, int d, int e, int f, int g) {
		int sum = value + a + g;
		return wide(sum, a, b, c, d, e, f, g);
	}

	static int wide(int value, int a, int b, int c, int d, int e, int f, int g) {
		return value + g;
	}

	static int round(Step[] steps, int value) {
		for (Step step : steps) value = step.take(value);
		return value;
	}

	public static void main(String[] arguments) {
		Step[] steps = {new One(), new Two(), new Three()};
		System.out.println("started");
		for (int value = 0; ; ) value = round(steps, value);
	}
}
