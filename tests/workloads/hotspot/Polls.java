import java.util.concurrent.locks.LockSupport;

/** Spins above compiled frames alone, while another thread stops it at its loop's safepoint poll. */
public class Polls {
	static volatile long rounds;

	static void spin(long count) {
		for (rounds = 0; rounds < count; ) rounds++;
	}

	static void inspect(Thread thread) {
		while (rounds < 1_000_000) Thread.yield();
		System.out.println("started");
		for (; ; LockSupport.parkNanos(50_000)) thread.getStackTrace();
	}

	public static void main(String[] arguments) {
		Thread main = Thread.currentThread();
		new Thread(() -> inspect(main)).start();

		// A million short calls have both methods compiled. The next one lasts.
		for (long calls = 0; ; calls++) spin(2 + (calls >> 20 << 40));
	}
}
