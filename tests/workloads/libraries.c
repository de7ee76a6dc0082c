/*
 * usage: libraries CPU_SECONDS LIBRARY...
 * Loads copies of this file that were built with -shared -DHOP=NAME, and spins at the end of chains
 * of calls through eight of them, picked at random.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "spin.h"

enum { CHAIN_LENGTH = 8 };

struct hop {
	void (*call)(const struct hop *next);
};

#ifdef HOP
OWN_FRAME static void HOP(const struct hop *next)
{
	if (next->call)
		next->call(next + 1);
	else
		for (long left = 100000; left; left--)
			KEEP_FRAME();
	KEEP_FRAME();
}

const struct hop hop = {HOP};
#else
int main(int argc, char **argv)
{
	static const struct hop *hops[4096];
	size_t count = 0;

	for (int i = 2; i < argc && count < sizeof(hops) / sizeof(void *); i++) {
		void *library = dlopen(argv[i], RTLD_NOW);

		if (!library)
			return 1;
		hops[count++] = dlsym(library, "hop");
	}
	while (count && thread_seconds() < strtod(argv[1], NULL)) {
		struct hop chain[CHAIN_LENGTH + 1] = {0};

		for (size_t i = 0; i < CHAIN_LENGTH; i++)
			chain[i] = *hops[(size_t)random() % count];
		chain->call(chain + 1);
	}
	return count ? 0 : 2;
}
#endif
