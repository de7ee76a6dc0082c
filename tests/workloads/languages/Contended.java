import java.util.concurrent.locks.ReentrantLock;

/** One thread holds a monitor and a lock in turn, while another waits for each. */
public class Contended {
	static final Object monitor = new Object();
	static final ReentrantLock lock = new ReentrantLock(true);
	static volatile int held, passed;

	static void holdMonitor() throws InterruptedException {
		synchronized (monitor) {
			held++;
			Thread.sleep(40);
		}
	}

	static void holdLock() throws InterruptedException {
		lock.lock();
		held++;
		Thread.sleep(40);
		lock.unlock();
	}

	static void awaitMonitor() {
		synchronized (monitor) {
			passed++;
		}
	}

	static void awaitLock() {
		lock.lock();
		passed++;
		lock.unlock();
	}

	public static void main(String[] arguments) throws InterruptedException {
		new Thread(() -> {
			for (;;) {
				while (held == passed)
					Thread.yield();
				if (held % 2 == 1)
					awaitMonitor();
				else
					awaitLock();
			}
		}).start();
		System.out.println("started");
		for (;;) {
			if (held % 2 == 0)
				holdMonitor();
			else
				holdLock();
			while (held != passed)
				Thread.sleep(1);
		}
	}
}
