/** Throws an exception through two frames for ever. It is made once, so the time goes to unwinding. */
public class Throws {
	static final RuntimeException FAILURE = new RuntimeException();
	static int sink;

	static void inner() {
		throw FAILURE;
	}

	static void outer() {
		inner();
		sink++;
	}

	static void round() {
		try {
			outer();
		} catch (RuntimeException e) {
			sink++;
		}
	}

	public static void main(String[] arguments) {
		for (int i = 0; i < 50_000; i++) round();
		System.out.println("started");
		while (true) round();
	}
}
