import java.util.function.LongUnaryOperator;

/** What Churn loads. Late rounds take a branch and throw an exception that early ones never did. */
public class ChurnA implements LongUnaryOperator {
	static long leaf(long value, long round) {
		for (int i = 0; i < 400; i++) value = value * 31 + (value >>> 7) + i;
		return round > 9000 ? value / (round % 500) : value;
	}

	static long middle(long round) {
		return leaf(round, round) + 1;
	}

	public long applyAsLong(long round) {
		try {
			return middle(round);
		} catch (ArithmeticException e) {
			return 0;
		}
	}
}
