%% usage: erl -noshell -run chain main ROUNDS. Spends its time in outer > middle > hot.
-module(chain).
-export([main/1]).

hot(0, Total) -> Total;
hot(Left, Total) -> hot(Left - 1, (Total * 31 + Left) band 65535).

middle(Total) -> hot(1000000, Total) + 1.

outer(0, Total) -> Total;
outer(Rounds, Total) -> outer(Rounds - 1, middle(Total)).

main([Rounds]) -> halt(outer(list_to_integer(Rounds), 0) div 1000000).
