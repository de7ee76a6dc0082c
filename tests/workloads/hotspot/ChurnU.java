import java.util.function.LongUnaryOperator;

/**
 * For Churn: middle() is a row of calls, twice as long under the name that ends in A. HotSpot gives
 * the shorter code the end of the longer's freed block, so the two share return addresses.
 */
public class ChurnU implements LongUnaryOperator {
	static final boolean IS_LONG = ChurnU.class.getName().endsWith("A");

	static long leaf(long value) {
		for (int i = 0; i < 20; i++) value = value * 31 + (value >>> 7) + i;
		return value;
	}

	static long middle(long value) {
		if (IS_LONG)
			value = leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(value))))))))))))))));
		return leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(leaf(value))))))))))))))));
	}

	public long applyAsLong(long round) {
		return middle(round);
	}
}
