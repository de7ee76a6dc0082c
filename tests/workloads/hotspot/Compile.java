import javax.tools.ToolProvider;

/** Compile ARGUMENT...: runs javac for ever, or -Dcompiles=N times and then prints the seconds. */
public class Compile {
	public static void main(String[] arguments) {
		System.out.println("started");
		long start = System.nanoTime();
		for (long left = Long.getLong("compiles", Long.MAX_VALUE); left > 0; left--)
			if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0) System.exit(1);
		System.out.println((System.nanoTime() - start) / 1e9);
	}
}
