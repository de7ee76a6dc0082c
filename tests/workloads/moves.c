/*
 * Changes the memory under its code. usage: moves MODE SECONDS [READY_FILE]
 *
 *   over, remap, memfd   moves its text onto other pages, each in its own way, and runs it
 *   trampoline           runs it below generated code that keeps no frame pointer
 *   flip                 makes a page executable and writable in turn, 20,000 times
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { PAGE = 4096, FLIPS = 20000, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

#define MOVED __attribute__((section("moved")))

__attribute__((aligned(PAGE))) MOVED OWN_FRAME static void moved_leaf(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

MOVED OWN_FRAME static void moved_caller(void)
{
	moved_leaf();
	KEEP_FRAME();
}

static void *checked(void *address)
{
	if (address == MAP_FAILED)
		abort();
	return address;
}

static void move_text(const char *how)
{
	void *text = (void *)moved_leaf;
	void *copy = memcpy(
		checked(mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, PRIVATE, -1, 0)), text,
		PAGE);
	int fd = memfd_create("text", 0);

	if (!strcmp(how, "remap"))
		checked(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text));
	else if (!strcmp(how, "memfd") && write(fd, copy, PAGE) == PAGE)
		checked(mmap(text, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0));
	else
		memcpy(checked(mmap(text, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
				    PRIVATE | MAP_FIXED, -1, 0)),
		       copy, PAGE);
}

int main(int count, char **words)
{
	/* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
	static const unsigned char trampoline[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd1,
						   0x48, 0x83, 0xc4, 8, 0xc3};
	void *page = checked(mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, PRIVATE, -1, 0));
	void (*call)(long, long, long, void (*)(void)) =
		(void (*)(long, long, long, void (*)(void)))memcpy(page, trampoline,
								   sizeof(trampoline));

	if (count < 3)
		return 2;
	for (int i = 0; !strcmp(words[1], "flip") && i < FLIPS; i++) {
		mprotect(page, PAGE, PROT_READ | PROT_WRITE);
		mprotect(page, PAGE, PROT_READ | PROT_EXEC);
	}

	int is_indirect = !strcmp(words[1], "trampoline");
	if (!is_indirect)
		move_text(words[1]);
	if (count > 3)
		close(creat(words[3], 0644));
	for (double end = thread_seconds() + strtod(words[2], NULL); thread_seconds() < end;)
		if (is_indirect)
			call(0, 0, 0, moved_caller);
		else
			moved_caller();
	return 0;
}
