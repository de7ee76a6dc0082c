/** Enters and leaves an inflated monitor, for which C1's code calls its runtime stubs. */
public class Monitors {
	static final Object monitor = new Object();
	static int count;

	static void locked() {
		synchronized (monitor) {
			count++;
		}
	}

	static void round() {
		for (int i = 0; i < 100; i++) locked();
	}

	public static void main(String[] arguments) {
		/* The JVM does not deflate a monitor that has a waiter. */
		new Thread(() -> {
			synchronized (monitor) {
				try {
					System.out.println("started");
					for (;;) monitor.wait();
				} catch (InterruptedException e) {
					throw new IllegalStateException(e);
				}
			}
		}).start();
		for (;;) round();
	}
}
