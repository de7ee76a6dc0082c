// usage: Chain SECONDS. Spends its time in Main > Outer > Hot.
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Hot(long total)
    {
        for (long i = 0; i < 1000000; i++)
            total = total * 31 + (i ^ total >> 3);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Outer(long total) => Hot(total) + 1;

    static void Main(string[] arguments)
    {
        long total = 0;
        while (Process.GetCurrentProcess().TotalProcessorTime.TotalSeconds < int.Parse(arguments[0]))
            for (int i = 0; i < 20; i++)
                total = Outer(total);
    }
}
