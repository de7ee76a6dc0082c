import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait in several ways, below compiled and inlined frames, and wake now and then. */
public class Parked {
	interface Wait {
		void run() throws InterruptedException;
	}

	static final Object monitor = new Object();
	static final Semaphore warm = new Semaphore(0);

	static void inner(Wait wait) throws InterruptedException {
		wait.run();
	}

	static void outer(int depth, Wait wait) throws InterruptedException {
		if (depth == 0) inner(wait);
		else outer(depth - 1, wait);
	}

	static void start(String name, Wait wait) {
		new Thread(() -> {
			try {
				for (int i = 0; i < 10_000; i++) outer(5, i % 3 == 0 ? () -> {} : i % 3 == 1 ? () -> {} : () -> {});
				warm.release();
				while (true) outer(5, wait);
			} catch (InterruptedException e) {
				throw new IllegalStateException(e);
			}
		}, name).start();
	}

	public static void main(String[] arguments) throws InterruptedException {
		start("waiter-that-parks", () -> LockSupport.parkNanos(200_000_000));
		start("waiter-that-sleeps", () -> Thread.sleep(200));
		start("waiter-on-a-monitor-\u03bb", () -> {
			synchronized (monitor) {
				monitor.wait(200);
			}
		});
		warm.acquire(3);
		System.out.println("started");
	}
}
