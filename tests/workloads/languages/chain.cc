// usage: chain MILLISECONDS. Spends that much CPU time below a method, a lambda and a template.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <vector>

namespace shop
{

volatile unsigned long sink;

template <typename Number> __attribute__((noinline)) void hot(Number count)
{
	for (Number i = 0; i < count; i++)
		sink += i;
}

struct Till {
	std::map<std::string, std::vector<int>> prices;

	__attribute__((always_inline)) void mix(int count)
	{
		hot(count);
		sink += 1;
	}

	__attribute__((noinline)) void ring(const std::string &item, int count)
	{
		auto &list = prices[item];

		list.push_back(count);
		std::stable_sort(list.begin(), list.end(), [](int a, int b) { return a > b; });
		mix(count);
	}
};

} // namespace shop

int main(int argc, char **argv)
{
	shop::Till till;

	while (clock() < atol(argv[argc - 1]) * (CLOCKS_PER_SEC / 1000))
		till.ring("tea", 1000000 + argc);
}
