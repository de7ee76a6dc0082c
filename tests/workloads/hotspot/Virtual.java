/** A virtual thread that spins 50 calls deep: before it has ever yielded, or else after. */
public class Virtual {
	static volatile long sink;

	static void spin() {
		System.out.println("started");
		while (true) sink++;
	}

	static void descend(int depth, boolean yields) throws InterruptedException {
		if (depth > 1) descend(depth - 1, yields);
		if (yields) Thread.sleep(1);
		spin();
	}

	public static void main(String[] arguments) throws Exception {
		Runnable body = () -> {
			try {
				descend(50, arguments[0].equals("yields"));
			} catch (InterruptedException e) {
				throw new IllegalStateException(e);
			}
		};

		// By reflection, so that JDK 8 can compile it.
		((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, body)).join();
	}
}
