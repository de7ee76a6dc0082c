"""usage: compiles.py SEED

Compiles until it is killed, and never the same source twice: generated C++ for g++ and clang++, in
turn with this project's C files under flags that vary.
"""

import random
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCALARS = ["int", "long", "double", "char", "unsigned", "float", "std::string"]
HEADERS = "algorithm deque functional list map memory numeric set sstream string tuple vector"
CONTAINERS = ["std::vector<{}>", "std::deque<{}>", "std::list<{}>", "std::set<{}>"]
USES = [
    "n += std::count_if(c.begin(), c.end(), [&](const auto &x) { return x < *c.begin(); });",
    "std::vector v(c.begin(), c.end()); std::sort(v.begin(), v.end()); n += v.size();",
    "std::vector v(c.begin(), c.end()); std::stable_sort(v.begin(), v.end()); n += v.size();",
    "std::map<long, decltype(c)> m; m[n] = c; m.erase(n + 1); n += m.size();",
    "auto p = std::make_shared<decltype(c)>(c); n += p.use_count();",
    "std::function<long()> f = [c, n] { return n + c.size(); }; n = f();",
    "std::ostringstream s; s << n << c.size(); n += s.str().size();",
    "for (long i = 0; i < n; i++) switch (i % 5) { case 1: n ^= i; break; case 3: n -= 7; }",
]


def element(choose: random.Random, depth: int) -> str:
    if not depth or choose.random() < 0.4:
        return choose.choice(SCALARS)
    if choose.random() < 0.5:
        return choose.choice(CONTAINERS).format(element(choose, depth - 1))
    parts = [element(choose, depth - 1) for _ in range(choose.randint(2, 3))]
    return f"std::tuple<{', '.join(parts)}>"


def cpp_source(choose: random.Random) -> str:
    lines = [f"#include <{header}>" for header in HEADERS.split()]
    for number in range(choose.randint(1, 3)):
        container = choose.choice(CONTAINERS).format(element(choose, 2))
        body = " ".join(f"{{ {use} }}" for use in choose.sample(USES, 2))
        lines.append(f"long f{number}({container} c, long n) {{ {body} return n; }}")
    return "\n".join(lines)


def main() -> None:
    choose = random.Random(sys.argv[1])
    c_files = sorted(file for part in ("base", "profile") for file in (ROOT / part).glob("*.c"))
    while True:
        flags = [choose.choice(["-O1", "-O2", "-O3"]), choose.choice(["-g", "-g0"]), "-w"]
        flags += ["-c", "-o", "/dev/null"]
        cpp = [choose.choice(["g++", "g++", "clang++"]), "-std=c++17", *flags, "-x", "c++", "-"]
        subprocess.run(cpp, input=cpp_source(choose), text=True, check=True)
        c_file = choose.choice(c_files)
        subprocess.run(["gcc", "-D_GNU_SOURCE", f"-I{ROOT}", *flags, c_file], check=True)


if __name__ == "__main__":
    main()
