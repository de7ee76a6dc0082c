import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Calls through a handle that is no constant, and so through methods that the JVM makes up. */
public class Handles {
	static MethodHandle handle;

	static int next(int value) {
		return value + 1;
	}

	static int round(int value) throws Throwable {
		for (int i = 0; i < 1000; i++) value = (int) handle.invokeExact(value);
		return value;
	}

	public static void main(String[] arguments) throws Throwable {
		MethodType type = MethodType.methodType(int.class, int.class);
		handle = MethodHandles.lookup().findStatic(Handles.class, "next", type);
		System.out.println("started");
		for (int value = 0; ; ) value = round(value);
	}
}
