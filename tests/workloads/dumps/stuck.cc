// Threads that wait for ever, below frames whose names and arguments are hard to tell apart.
#include <csignal>
#include <cstdio>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static sem_t arrived;

static KEPT void wait_here()
{
	sem_post(&arrived);
	for (;;)
		pause();
}

namespace
{
template <typename T> struct Kiln {
	KEPT void operator()(const char *text, char bracket) const
	{
		wait_here();
	}

	KEPT bool operator<(int limit) const
	{
		(*this)("a (text) at fake.c:1 \" from (", ')');
		return true;
	}
};
} // namespace

static inline __attribute__((always_inline)) void inlined(void (*callback)())
{
	callback();
}

static KEPT void compare()
{
	(void)(Kiln<void (*)(int)>() < 3);
}

static KEPT void on_signal(int number)
{
	wait_here();
}

static KEPT void *glaze(void *unused)
{
	inlined(compare);
	return nullptr;
}

static KEPT void *interrupt(void *unused)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	return nullptr;
}

int main()
{
	pthread_t thread;

	sem_init(&arrived, 0, 0);
	pthread_create(&thread, nullptr, glaze, nullptr);
	pthread_setname_np(thread, "a \"b\" (c)");
	pthread_create(&thread, nullptr, interrupt, nullptr);
	sem_wait(&arrived);
	sem_wait(&arrived);
	puts("started");
	fflush(stdout);
	pause();
}
