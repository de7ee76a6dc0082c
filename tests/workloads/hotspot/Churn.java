import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Churn FOLDER CLASS: loads copies of that class under two names, has each compiled, and
 * unloads it, so that code and classes keep taking each other's addresses. Only viaA() calls
 * ChurnA, and only viaB() calls ChurnB. It begins once there is a file called churn.
 */
public class Churn extends ClassLoader {
	static volatile long sink;

	static LongUnaryOperator load(String template, String original, String name) throws Exception {
		byte[] bytes = template.replace(original, name).getBytes(StandardCharsets.ISO_8859_1);
		Class<?> copy = new Churn().defineClass(name, bytes, 0, bytes.length);
		return (LongUnaryOperator) copy.getConstructor().newInstance();
	}

	static void viaA(LongUnaryOperator work) {
		for (int i = 0; i < 12_000; i++) sink = work.applyAsLong(i);
	}

	static void viaB(LongUnaryOperator work) {
		for (int i = 0; i < 12_000; i++) sink = work.applyAsLong(i);
	}

	public static void main(String[] arguments) throws Exception {
		byte[] bytes = Files.readAllBytes(Paths.get(arguments[0], arguments[1] + ".class"));
		String template = new String(bytes, StandardCharsets.ISO_8859_1);
		System.out.println("started");
		while (!new java.io.File("churn").exists()) sink++;
		while (true) {
			viaA(load(template, arguments[1], "ChurnA"));
			System.gc();
			viaB(load(template, arguments[1], "ChurnB"));
			System.gc();
		}
	}
}
