import java.util.concurrent.Phaser;

/** Two threads that wait for each other's monitor, and one that is deeper than a thread dump shows. */
public class Deadlocked {
	static final Phaser both = new Phaser(2);
	static volatile int holders;

	static void lock(Object first, Object second) {
		synchronized (first) {
			both.arriveAndAwaitAdvance();
			synchronized (second) {
				holders++;
			}
		}
	}

	static void descend(int depth) throws InterruptedException {
		if (depth > 0) descend(depth - 1);
		System.out.println("started");
		Thread.sleep(Long.MAX_VALUE);
	}

	public static void main(String[] arguments) throws InterruptedException {
		Object a = new Object(), b = new Object();
		Thread left = new Thread(() -> lock(a, b), "left \"\u03bb\""), right = new Thread(() -> lock(b, a), "right");

		left.start();
		right.start();
		while (left.getState() != Thread.State.BLOCKED || right.getState() != Thread.State.BLOCKED) Thread.sleep(1);
		new IllegalStateException("no part of a dump").printStackTrace();
		descend(1100);
	}
}
