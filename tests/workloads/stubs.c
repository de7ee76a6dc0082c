/* Calls through each kind of PLT stub, between two breakpoints. It runs only under a tracer. */
#include <unistd.h>

typedef int function(void);

static int chosen(void)
{
	return 1;
}

static int other(void)
{
	return 2;
}

__attribute__((used)) static function *resolve_first(void)
{
	return chosen;
}

__attribute__((used)) static function *resolve_second(void)
{
	return other;
}

int first_ifunc(void) __attribute__((ifunc("resolve_first")));
int second_ifunc(void) __attribute__((ifunc("resolve_second")));

/* A function whose address is taken has a slot in .got, and so may get its stub in .plt.got. */
static uid_t (*volatile taken)(void);
static volatile long sum;

int main(void)
{
	taken = getuid;
	__asm__ volatile("int3");
	sum += getpid(); /* has the loader bind it */
	sum += getpid();
	sum += getppid();
	sum += getuid();
	sum += first_ifunc();
	sum += second_ifunc();
	__asm__ volatile("int3");
	return 0;
}
