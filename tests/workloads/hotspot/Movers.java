/** Young threads in a heap full of young strings, so that their names keep being moved and overwritten. */
public class Movers {
	static volatile String sink;

	static void work() {
		try {
			for (int round = 0; round < 100; round++) {
				for (int i = 0; i < 2000; i++) sink = "garbage-" + i;
				Thread.sleep(20);
			}
		} catch (InterruptedException e) {
			throw new AssertionError(e);
		}
	}

	public static void main(String[] arguments) throws Exception {
		System.out.println("started");
		for (int number = 0;; number++) {
			new Thread(Movers::work, "mover-with-a-long-name-" + number).start();
			Thread.sleep(20);
		}
	}
}
