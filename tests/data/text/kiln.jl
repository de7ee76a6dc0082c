using Profile
@noinline glaze(n) = (s = 0.0; for i in 1:n; s = s * 0.5 + i; end; s)
@noinline deep(d, n) = d == 0 ? glaze(n) : deep(d - 1, n) + 1
deep(1, 1)
@profile for i in 1:10; deep(60, 10^6); glaze(10^6); end
show_in(path, width; options...) =
    open(io -> Profile.print(IOContext(io, :displaysize => (100000, width)); options...), path, "w")
show_in("julia-wide.txt", 100000)
show_in("julia-narrow.txt", 80)
show_in("julia-threads.txt", 100000, groupby = :thread, maxdepth = 3)
show_in("julia-flat.txt", 80, format = :flat, mincount = 20)
