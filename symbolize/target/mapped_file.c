#include "symbolize/target/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/idmap.h"
#include "base/locked.h"

enum {
	MAX_MAPPED_FILES = 16384,
	WINDOW_SHIFT = 16, /* a fault maps the 64 KiB around it */
	MAX_RESIDENT_WINDOWS = 64,
};

/* They live in a fixed table, which the signal handler reads without a lock. */
struct mapped_file {
	_Atomic(char *) start; /* NULL in a free slot */
	_Atomic size_t size;
	bool touched;
};

static struct mapped_file files[MAX_MAPPED_FILES];
static _Atomic size_t slots_used;
static struct idmap resident_windows;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction earlier_action;
static size_t page_size;

static void on_bus_error(int signal_number, siginfo_t *info, void *context)
{
	uintptr_t address = (uintptr_t)info->si_addr;
	int saved_errno = errno;

	for (size_t i = 0; info->si_code > 0 && i < slots_used; i++) {
		uintptr_t start = (uintptr_t)files[i].start;
		size_t size = files[i].size;
		uintptr_t page = address & ~(page_size - 1);

		if (start && address - start < size &&
		    mmap((void *)page, start + size - page, PROT_READ,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
			errno = saved_errno;
			return;
		}
	}
	sigaction(SIGBUS, &earlier_action, NULL);
	raise(SIGBUS);
}

/* Checked for every file, since a test framework or a library may have replaced the handler. */
static void catch_bus_errors(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
	struct sigaction earlier;
	sigset_t bus;

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	if (sigaction(SIGBUS, &action, &earlier) == 0 && earlier.sa_sigaction != on_bus_error)
		earlier_action = earlier;

	/* A fault on a thread that blocks the signal would kill us all the same. */
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

static struct mapped_file *take_slot(char *start, size_t size)
{
	struct mapped_file *file = files;

	LOCKED(&lock);
	catch_bus_errors();
	while (file < files + slots_used && file->start)
		file++;
	if (file == files + MAX_MAPPED_FILES) {
		file = NULL;
	} else {
		slots_used += file == files + slots_used;
		file->size = size;
		file->start = start;
	}
	return file;
}

struct error *mapped_file_open(int fd, struct mapped_file **ret)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_system(errno, "cannot read it");
	if (!S_ISREG(status.st_mode) || !status.st_size)
		return error_new("empty, or not a regular file");

	size_t size = (size_t)status.st_size;
	char *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (start == MAP_FAILED)
		return error_system(errno, "cannot map it");

	/* One huge page would make megabytes resident for the sake of one name. */
	madvise(start, size, MADV_NOHUGEPAGE);
	*ret = take_slot(start, size);
	if (*ret)
		return NULL;
	munmap(start, size);
	return error_new("more than %d binaries are open", MAX_MAPPED_FILES);
}

void mapped_file_free(struct mapped_file *file)
{
	if (!file)
		return;
	struct span bytes = mapped_file_bytes(file);

	{
		LOCKED(&lock);
		file->start = NULL;
		file->touched = false;
	}

	/* Outside the lock: letting go of a file on a dead mount can block. */
	munmap((void *)bytes.data, bytes.size);
}

struct span mapped_file_bytes(const struct mapped_file *file)
{
	return (struct span){file->start, file->size};
}

void mapped_file_release(struct mapped_file *file)
{
	madvise(file->start, file->size, MADV_DONTNEED);
}

static void release_touched_files(void)
{
	for (struct mapped_file *file = files; file < files + slots_used; file++) {
		if (file->touched)
			mapped_file_release(file);
		file->touched = false;
	}
	idmap_deinit(&resident_windows);
}

void mapped_file_touch(struct mapped_file *file, struct span part)
{
	uintptr_t first = (uintptr_t)part.data >> WINDOW_SHIFT;
	uintptr_t last = ((uintptr_t)part.data + part.size) >> WINDOW_SHIFT;

	LOCKED(&lock);
	if (resident_windows.count > MAX_RESIDENT_WINDOWS)
		release_touched_files();
	for (uintptr_t window = first; window <= last && window - first <= MAX_RESIDENT_WINDOWS;
	     window++)
		idmap_slot(&resident_windows, window);
	file->touched = true;
}
