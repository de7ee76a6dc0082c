/** C2 inlines String.indexOf as code that pushes on the stack, and copies short strings there. */
public class Search {
	static int sink;

	static int any(String text, String word) {
		return text.indexOf(word);
	}

	static int fixed(String text) {
		return text.indexOf("needle");
	}

	static void round(String[] texts, String[] words) {
		for (String text : texts) {
			for (String word : words) sink += any(text, word);
			sink += fixed(text);
		}
	}

	public static void main(String[] arguments) {
		String[] words = {"ne", "needle", "a needle that is longer than a register"};
		String[] texts = new String[4096];
		for (int i = 0; i < texts.length; i++) {
			StringBuilder text = new StringBuilder();
			for (int n = i % 16 == 0 ? 20 : i % 3; n > 0; n--) text.append(i % 2 == 0 ? "a need " : "hay");
			texts[i] = text.append(i % 5 == 0 ? "needle" : "pins" + i % 1000).toString();
		}
		for (int i = 0; i < 100; i++) round(texts, words);
		System.out.println("started");
		while (true) round(texts, words);
	}
}
