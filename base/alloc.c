#include "base/alloc.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

void out_of_memory(void)
{
	fputs("flameagent: out of memory\n", stderr);
	quick_exit(EXIT_FAILURE);
}

static void *checked(void *pointer)
{
	if (!pointer)
		out_of_memory();
	return pointer;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

/* Small pages each take a fault, and outrun the TLB. */
void *xmalloc_table(size_t count, size_t size)
{
	size_t total;
	void *table;

	if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
		out_of_memory();
	if (total < HUGE_PAGE_SIZE)
		return xmalloc(total);
	total = roundup(total, (size_t)HUGE_PAGE_SIZE);
	if (posix_memalign(&table, HUGE_PAGE_SIZE, total))
		out_of_memory();
	madvise(table, total, MADV_HUGEPAGE);
	return table;
}

/* calloc()'s fresh pages would fault twice if they are read first. */
void *xcalloc_table(size_t count, size_t size)
{
	return memset(xmalloc_table(count, size), 0, count * size);
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
	return checked(reallocarray(pointer, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *xasprintf(const char *format, ...)
{
	return FORMATTED(format);
}
