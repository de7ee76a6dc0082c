import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Takes turns in the library methods for which HotSpot has handwritten code. */
public class Intrinsics {
	static final Map<String, Callable<Object>> JOBS = new LinkedHashMap<>();
	static final Random RANDOM = new Random(1);
	static final byte[] BYTES = new byte[2048];
	static volatile Object sink;
	static double angle;

	static byte[] random(int size) {
		byte[] bytes = new byte[size];
		RANDOM.nextBytes(bytes);
		return bytes;
	}

	static void addCipher(String name, String key, int nonceSize) {
		try {
			Cipher cipher = Cipher.getInstance(name);
			SecretKeySpec secret = new SecretKeySpec(random(32), key);
			JOBS.put(name, () -> {
				byte[] nonce = random(nonceSize);
				cipher.init(Cipher.ENCRYPT_MODE, secret, name.contains("GCM") ? new GCMParameterSpec(128, nonce) : new IvParameterSpec(nonce));
				return cipher.doFinal(BYTES);
			});
		} catch (java.security.GeneralSecurityException e) {
			System.err.println("this JDK lacks " + name);
		}
	}

	static void addDigest(String name) {
		try {
			MessageDigest digest = MessageDigest.getInstance(name);
			JOBS.put(name, () -> digest.digest(BYTES));
		} catch (java.security.GeneralSecurityException e) {
			System.err.println("this JDK lacks " + name);
		}
	}

	static Object check(Checksum sum) {
		sum.update(BYTES, 0, BYTES.length);
		return sum;
	}

	static Object mathematics() {
		angle += 0.37;
		return Math.sin(angle) + Math.cos(angle) + Math.tan(angle) + Math.log(angle) + Math.log10(angle) + Math.exp(1 / angle) + Math.pow(angle, 0.3) + angle % 0.7;
	}

	static void turn(Callable<Object> job) throws Exception {
		for (long end = System.nanoTime() + 1_000_000; System.nanoTime() < end;)
			for (int i = 0; i < 4; i++) sink = job.call();
	}

	public static void main(String[] arguments) throws Exception {
		BigInteger big = new BigInteger(1024, RANDOM).setBit(0), other = new BigInteger(1000, RANDOM);
		String text = Base64.getEncoder().encodeToString(random(1500)), copy = new String(text.toCharArray());
		int[] numbers = RANDOM.ints(200).toArray();
		Object[] objects = new String[500];

		addCipher("AES/GCM/NoPadding", "AES", 12);
		addCipher("AES/CBC/NoPadding", "AES", 16);
		addCipher("AES/CTR/NoPadding", "AES", 16);
		addCipher("ChaCha20-Poly1305", "ChaCha20", 12);
		for (String name : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512", "SHA3-256"}) addDigest(name);
		JOBS.put("crc", () -> check(new CRC32()));
		JOBS.put("adler", () -> check(new Adler32()));
		JOBS.put("multiply", () -> big.multiply(other).add(big.pow(2)).shiftLeft(77).shiftRight(13));
		JOBS.put("power", () -> other.modPow(BigInteger.valueOf(65537), big));
		JOBS.put("math", Intrinsics::mathematics);
		JOBS.put("base64", () -> Base64.getEncoder().encode(Base64.getDecoder().decode(text)));
		JOBS.put("strings", () -> text.compareTo(copy) + text.indexOf('!') + text.indexOf("a long needle") + text.replace("ab", "c").hashCode());
		JOBS.put("charsets", () -> new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).toCharArray());
		JOBS.put("arrays", () -> {
			int[] sorted = numbers.clone();
			Arrays.sort(sorted);
			Arrays.fill(sorted, Arrays.hashCode(sorted));
			return Arrays.equals(sorted, numbers);
		});
		JOBS.put("copies", () -> Arrays.copyOf(Arrays.copyOf(objects, 600, Object[].class), 500, CharSequence[].class));

		for (Callable<Object> job : JOBS.values())
			for (int i = 0; i < 1500; i++) sink = job.call();
		System.out.println("started");
		while (true)
			for (Callable<Object> job : JOBS.values()) turn(job);
	}
}
