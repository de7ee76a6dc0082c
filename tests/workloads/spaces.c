/*
 * Burns CPU while it changes its address space. usage: spaces MODE MILLISECONDS [ARG...]
 *
 *   work               in the function WORK
 *   ready FILE         the same, once it has created FILE
 *   fork               in_parent and in_child
 *   exec PROGRAM       WORK, then PROGRAM's
 *   brief COUNT PROGRAM   so many runs of PROGRAM
 *   plugins LIBRARY... each one's WORK, closing it before the next; prints where each was
 *   reuse PROGRAM...   each one's WORK, all under one pid; needs a pid namespace of its own
 *   orphan FILE [LIBRARY]   in_thread, after the main thread has exited; creates FILE then
 *   threads            in_thread, in two threads with names
 *   vdso               asks for the time
 *   map NAME [FILE]    generated code that a perf map calls NAME; creates FILE once it is ready
 * map-exec NAME NEXT   the same, and then again after an exec, at that address, as NEXT
 *   map-again NAME NEXT  likewise without the exec, as long as it takes to read the map
 * map-late NAME NEXT   at its end, writes the map anew with NEXT, as a JVM might
 *   map-fork NAME      the same in a child, which has no map of its own
 *   dump NAME          generated code that a jitdump in this folder calls NAME
 *   tree               in many different stacks, each some 45 frames deep
 *
 * Copies built with -DWORK=NAME differ in that name alone. Each can be built as a library too.
 */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif

#define KEPT __attribute__((noinline, used))

/* A build id does not cover the symbol table, so the name must be somewhere else too. */
#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)
const char work_name[] = TEXT_OF(WORK);

enum { SPINS = 100000, REUSED_PID = 777, TREE_DEPTH = 42, PAGE = 4096, CODE_ADDRESS = 0x70000000 };

static long budget_ms;
static char **arguments;

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define FOR_MS(ms) for (double end = cpu_ms() + (double)(ms); cpu_ms() < end;)

/* The number keeps the compiler from merging functions that are otherwise alike. */
#define SPINNER(name, number)                                                                      \
	void name(long ms);                                                                        \
	KEPT void name(long ms)                                                                    \
	{                                                                                          \
		FOR_MS(ms)                                                                         \
		for (volatile int i = number; i < SPINS; i++)                                      \
			;                                                                          \
	}

SPINNER(WORK, 0)
SPINNER(in_parent, 1)
SPINNER(in_child, 2)
SPINNER(in_thread, 3)

void plugin_main(long ms);

KEPT void plugin_main(long ms)
{
	WORK(ms);
	__asm__ volatile("");
}

static void announce(const char *path)
{
	require(!path || !close(creat(path, 0644)), "creat");
}

static void reap(void)
{
	int status;

	require(wait(&status) > 0 && !status, "child");
}

static void become(char *program)
{
	char ms[32];

	snprintf(ms, sizeof(ms), "%ld", budget_ms);
	execl(program, program, "work", ms, NULL);
	require(0, program);
}

static void run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	require(library != NULL, path);
	void (*entry)(long) = (void (*)(long))dlsym(library, "plugin_main");
	printf("%p\n", (void *)entry);
	entry(budget_ms);
	dlclose(library);
}

static void run_with_reused_pid(char *program)
{
	pid_t wanted = REUSED_PID;
	struct clone_args request = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
	long pid = syscall(SYS_clone3, &request, sizeof(request));

	require(pid >= 0, "clone3");
	if (!pid)
		become(program);
	reap();
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	announce(arguments[0]);
	in_thread(budget_ms);
	if (arguments[1])
		run_plugin(arguments[1]);
	exit(0);
}

static void *named_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	in_thread(budget_ms);
	return NULL;
}

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char countdown[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					  0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void *generate(void)
{
	void *code = mmap((void *)CODE_ADDRESS, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	require(code != MAP_FAILED, "mmap");
	return memcpy(code, countdown, sizeof(countdown));
}

static KEPT void call_generated(void *code)
{
	FOR_MS(budget_ms)
	((void (*)(long))code)(10 * SPINS);
}

static const char *map_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return path;
}

static void *generate_with_map(const char *name, const char *mode)
{
	void *code = generate();
	FILE *map = fopen(map_path(), mode);

	require(map != NULL, map_path());
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(countdown), name);
	require(!fclose(map), map_path());
	return code;
}

/*
 * Under BPF, two reads of the map have the end of a round between them, however late the profiler
 * is. The perf engine reads it all the time.
 */
static void call_until_read(void *code)
{
	for (int reads = 0; reads < 2; reads++) {
		int fd = inotify_init1(IN_NONBLOCK);
		struct inotify_event event;

		call_generated(code);
		require(inotify_add_watch(fd, map_path(), IN_CLOSE_NOWRITE) >= 0, map_path());
		while (read(fd, &event, sizeof(event)) < 0)
			call_generated(code);
		close(fd);
	}
	call_generated(code);
}

static KEPT void call_again(void *code)
{
	call_until_read(code);
	__asm__ volatile(""); /* no tail call */
}

/* The layout is in the kernel's tools/perf/Documentation/jitdump-specification.txt. */
static void *generate_with_dump(const char *name)
{
	void *code = generate();
	uint32_t pid = (uint32_t)getpid();
	uint32_t header[10] = {0x4a695444, 1, sizeof(header), EM_X86_64, 0, pid};
	struct {
		uint32_t id, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
	} load = {0, 0, 0, pid, pid, (uintptr_t)code, (uintptr_t)code, sizeof(countdown), 0};
	char path[64];

	snprintf(path, sizeof(path), "jit-%u.dump", pid);
	FILE *dump = fopen(path, "w+");
	require(dump != NULL, path);
	load.size = (uint32_t)(sizeof(load) + strlen(name) + 1 + sizeof(countdown));
	fwrite(header, sizeof(header), 1, dump);
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(countdown, sizeof(countdown), 1, dump);
	require(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED,
		path);
	require(!fclose(dump), path);
	return code;
}

static void (*volatile branches[4])(unsigned path, int depth);

/* The path chooses the callee near the root and near the leaf: 1,024 different stacks. */
#define BRANCH(name, number)                                                                       \
	static KEPT void name(unsigned path, int depth)                                            \
	{                                                                                          \
		int forks = depth <= 3 || depth > TREE_DEPTH - 2;                                  \
		if (depth)                                                                         \
			branches[(forks ? path : (unsigned)depth) % 4](forks ? path / 4 : path,    \
								       depth - 1);                 \
		for (volatile int i = number; !depth && i < SPINS / 10; i++)                       \
			;                                                                          \
		__asm__ volatile("");                                                              \
	}

BRANCH(north, 0)
BRANCH(east, 1)
BRANCH(south, 2)
BRANCH(west, 3)

static void climb_tree(void)
{
	unsigned seed = 1;

	branches[0] = north, branches[1] = east, branches[2] = south, branches[3] = west;
	FOR_MS(budget_ms)
	for (int i = 0; i < 100; i++)
		north((unsigned)rand_r(&seed), TREE_DEPTH);
}

static KEPT void ask_the_time(void)
{
	struct timespec now;

	FOR_MS(budget_ms)
	for (int i = 0; i < SPINS; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void run_threads(void)
{
	pthread_t first, second;

	pthread_create(&first, NULL, named_thread, "first one");
	pthread_create(&second, NULL, named_thread, "second");
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

static int run_with_processes(const char *mode)
{
	if (!strcmp(mode, "fork")) {
		if (!fork()) {
			in_child(budget_ms);
			exit(0);
		}
		in_parent(budget_ms);
		reap();
	} else if (!strcmp(mode, "exec")) {
		WORK(budget_ms);
		become(arguments[0]);
	} else if (!strcmp(mode, "brief")) {
		for (long left = atol(arguments[0]); left; left--, reap())
			if (!fork())
				become(arguments[1]);
	} else if (!strcmp(mode, "reuse")) {
		for (; *arguments; arguments++)
			run_with_reused_pid(*arguments);
	} else if (!strcmp(mode, "map-again")) {
		call_until_read(generate_with_map(arguments[0], "w"));
		call_again(generate_with_map(arguments[1], "a"));
	} else if (!strcmp(mode, "map-late")) {
		call_generated(generate_with_map(arguments[0], "w"));
		generate_with_map(arguments[1], "w");
	} else if (!strcmp(mode, "map-exec")) {
		call_generated(generate_with_map(arguments[0], "w"));
		execl("/proc/self/exe", "spaces", "map", arguments[-1], arguments[1], NULL);
		require(0, "exec");
	} else if (!strcmp(mode, "map-fork")) {
		void *code = generate_with_map(arguments[0], "w");

		if (fork())
			reap();
		else
			call_generated(code);
	} else {
		return 2;
	}
	return 0;
}

int main(int count, char **words)
{
	if (count < 3)
		return 2;

	const char *mode = words[1];
	pthread_t thread;

	budget_ms = atol(words[2]);
	arguments = words + 3;
	if (!strcmp(mode, "work") || !strcmp(mode, "ready")) {
		announce(arguments[0]);
		WORK(budget_ms);
	} else if (!strcmp(mode, "plugins")) {
		for (; *arguments; arguments++)
			run_plugin(*arguments);
	} else if (!strcmp(mode, "orphan")) {
		pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
		pthread_exit(NULL);
	} else if (!strcmp(mode, "threads")) {
		run_threads();
	} else if (!strcmp(mode, "vdso")) {
		ask_the_time();
	} else if (!strcmp(mode, "map")) {
		void *code = generate_with_map(arguments[0], "w");

		announce(arguments[1]);
		call_generated(code);
	} else if (!strcmp(mode, "dump")) {
		call_generated(generate_with_dump(arguments[0]));
	} else if (!strcmp(mode, "tree")) {
		climb_tree();
	} else {
		exit(run_with_processes(mode));
	}
	return 0;
}
