# usage: julia chain.jl ROUNDS. Spends its time in outer > middle > hot.
@noinline function hot(total)
    for i in 1:1_000_000
        total = total * 31 + xor(i, total >> 3)
    end
    total
end

@noinline middle(total) = hot(total) + 1

@noinline function outer(rounds)
    total = 0
    for _ in 1:rounds
        total = middle(total)
    end
    total
end

outer(parse(Int, ARGS[1]))
