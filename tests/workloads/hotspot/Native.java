/** Native LIBRARY: Java calls C, which calls Java, which calls C. */
public class Native {
	static native void down();

	static native void spin();

	static void up() {
		spin();
	}

	public static void main(String[] arguments) {
		System.load(arguments[0]);
		System.out.println("started");
		while (true) down();
	}
}
