import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.nio.file.Paths;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Recording;

/** Recorded FILE CHUNKS MILLISECONDS: records itself. In each chunk it computes, allocates and waits. */
public class Recorded {
	static volatile long sink;
	static volatile Object kept;
	static final Object monitor = new Object();

	static long mix(long value) {
		return value * 31 + (value >>> 7) + 1;
	}

	static void spin() {
		long value = sink;
		for (double i = 0; i < 20_000; i++) value = mix(value);
		sink = value;
	}

	static void descend(int depth, long milliseconds) {
		if (depth > 0) {
			descend(depth - 1, milliseconds);
			return;
		}
		long end = cpuTime() + milliseconds * 1_000_000;
		while (cpuTime() < end) for (int i = 0; i < 20; i++) spin();
	}

	static long cpuTime() {
		return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
	}

	static void allocate() {
		for (int i = 0; i < 40; i++) kept = i % 2 == 0 ? new long[20_000] : new String[20_000][];
	}

	static void enter() {
		synchronized (monitor) {
			sink++;
		}
	}

	static void contend() throws InterruptedException {
		Thread other = new Thread(Recorded::enter, "blocked \u03bb \ud83d\udd25");
		synchronized (monitor) {
			other.start();
			while (other.getState() != Thread.State.BLOCKED) Thread.yield();
			LockSupport.parkNanos(20_000_000);
		}
		other.join();
	}

	public static void main(String[] arguments) throws Exception {
		long milliseconds = Long.parseLong(arguments[2]);
		Runnable shallow = () -> descend(2, milliseconds);

		cpuTime();
		try (Recording recording = new Recording()) {
			for (String event : new String[] {"ExecutionSample", "NativeMethodSample"})
				recording.enable("jdk." + event).withPeriod(Duration.ofMillis(10));
			for (String event : new String[] {"ActiveSetting", "JavaMonitorEnter", "JavaMonitorWait", "ThreadPark",
				"ObjectAllocationSample", "ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB"})
				recording.enable("jdk." + event);
			recording.start();
			for (int chunk = 0; chunk < Integer.parseInt(arguments[1]); chunk++) {
				if (chunk > 0) recording.dump(Paths.get(arguments[0])); // which starts a new chunk
				shallow.run();
				descend(100, milliseconds);
				allocate();
				contend();
			}
			recording.stop();
			recording.dump(Paths.get(arguments[0]));
		}
	}
}
