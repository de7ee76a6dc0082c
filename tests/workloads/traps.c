/*
 * usage: traps MODE CPU_SECONDS
 * Spends its time under, or in, one of the things that trip unwinders. Every stack runs
 * main;enter;MODE's function. With 0 seconds, each loop runs once.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

/* Keeps a value alive, and a call before it from becoming a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static double seconds;
static long batch; /* rounds of work between looks at the clock */

static int has_time(void)
{
	return (double)clock() < seconds * CLOCKS_PER_SEC;
}

OWN_FRAME static void work(void)
{
	for (long i = 0; i < batch * 10; i++)
		KEEP(i);
}

OWN_FRAME static void spin(void)
{
	do
		work();
	while (has_time());
	KEEP(0);
}

OWN_FRAME static void handler(int number)
{
	spin();
	KEEP(number);
}

static void handle(int flags)
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

	sigaction(SIGUSR1, &action, NULL);
}

OWN_FRAME static void in_signal(void)
{
	handle(0);
	KEEP(raise(SIGUSR1));
}

OWN_FRAME static void in_altstack(void)
{
	static char room[64 * 1024];
	stack_t stack = {.ss_sp = room, .ss_size = sizeof(room)};

	sigaltstack(&stack, NULL);
	handle(SA_ONSTACK);
	KEEP(raise(SIGUSR1));
}

/* Nearly all the time goes to the handler's delivery and return. */
OWN_FRAME static void brief_handler(int number)
{
	KEEP(number);
}

OWN_FRAME static void in_sigreturn(void)
{
	signal(SIGUSR1, brief_handler);
	do
		for (long i = 0; i <= batch / 1000; i++)
			raise(SIGUSR1);
	while (has_time());
}

#define CALL_AFTER(nops)                                                                           \
	({                                                                                         \
		__asm__ volatile(".rept " #nops "; nop; .endr");                                   \
		KEEP(sched_getcpu());                                                              \
	})

/*
 * Ticks land only between the groups in which instructions retire, so the calls are spaced
 * unevenly. With LD_BIND_NOT=1, every call binds anew.
 */
OWN_FRAME static void in_plt(void)
{
	do
		for (long i = 0; i <= batch / 500; i++) {
			CALL_AFTER(0);
			CALL_AFTER(1);
			CALL_AFTER(2);
			CALL_AFTER(3);
			CALL_AFTER(5);
		}
	while (has_time());
}

OWN_FRAME static void in_vdso(void)
{
	struct timespec now;

	do
		for (long i = 0; i <= batch / 10; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	while (has_time());
}

OWN_FRAME static void in_vfork(void)
{
	do {
		pid_t child = vfork(); // NOLINT: it is the subject

		if (!child)
			_exit(0);
		waitpid(child, NULL, 0);
	} while (has_time());
}

/* Alignment and a variable size together make gcc keep the CFA in memory. */
OWN_FRAME static void in_realigned(void)
{
	_Alignas(256) char aligned[256];
	char *variable = __builtin_alloca((size_t)batch % 64 + 16);

	KEEP(aligned);
	KEEP(variable);
	spin();
	KEEP(aligned);
}

OWN_FRAME static void in_huge(void)
{
	char untouched[3 << 20];

	KEEP(untouched);
	spin();
	KEEP(untouched);
}

OWN_FRAME _Noreturn static void never_returns(void)
{
	spin();
	exit(0);
}

/* The call is its last instruction, so the return address is in the next function. */
OWN_FRAME static void in_noreturn(void)
{
	KEEP(0);
	never_returns();
}

/* Generated code with a frame pointer, between native frames with none. */
OWN_FRAME static void in_jit(void)
{
#ifdef __aarch64__
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
	static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
	/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(spin);
	KEEP(page);
}

/* Half the time passes before the library is there. */
OWN_FRAME static void in_dlopen(void)
{
	static unsigned char data[1 << 16];

	seconds /= 2;
	spin();
	seconds *= 2;

	unsigned long (*adler32)(unsigned long, const unsigned char *, unsigned) =
		dlsym(dlopen("libz.so.1", RTLD_NOW), "adler32");
	do
		KEEP(adler32(1, data, batch > 1 ? sizeof(data) : 1));
	while (has_time());
}

OWN_FRAME static void *thread_main(void *brief)
{
	if (!brief)
		spin();
	return brief;
}

static void run_thread(void *brief)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, brief);
	pthread_join(thread, NULL);
}

OWN_FRAME static void in_thread(void)
{
	run_thread(NULL);
	KEEP(0);
}

OWN_FRAME static void in_clone(void)
{
	do
		run_thread("brief");
	while (has_time());
}

OWN_FRAME static void enter(void (*function)(void))
{
	function();
	KEEP(function);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void);
	} modes[] = {
		{"signal", in_signal},	     {"altstack", in_altstack},
		{"sigreturn", in_sigreturn}, {"plt", in_plt},
		{"vdso", in_vdso},	     {"vfork", in_vfork},
		{"realigned", in_realigned}, {"huge", in_huge},
		{"noreturn", in_noreturn},   {"jit", in_jit},
		{"dlopen", in_dlopen},	     {"thread", in_thread},
		{"clone", in_clone},
	};

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			seconds = strtod(argv[2], NULL);
			batch = seconds > 0 ? 100000 : 1;
			enter(modes[i].function);
			return 0;
		}
	}
	fputs("usage: traps MODE CPU_SECONDS\n", stderr);
	return 2;
}
