// usage: java Chain DEPTH ROUNDS. Spends its time in hot, below a lambda and DEPTH calls of descend.
public class Chain {
    static volatile long sink;

    static long hot(long total) {
        for (int i = 0; i < 1000000; i++) total = total * 31 + (i ^ total >> 3);
        return total;
    }

    static long descend(int left, boolean work) {
        return (left > 1 ? descend(left - 1, work) : work ? hot(sink) : 0) + 1;
    }

    public static void main(String[] args) {
        int depth = Integer.parseInt(args[0]);
        Runnable round = () -> sink = descend(depth, true);
        System.out.println("started");
        for (long left = Long.parseLong(args[1]); left > 0; left--) round.run();
    }
}
