#include "symbolize/target/pin.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/idmap.h"
#include "base/locked.h"
#include "base/log.h"
#include "symbolize/target/job.h"
#include "symbolize/target/proc.h"

struct pin {
	uint64_t key;
	size_t references;
	int fd;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct idmap pins; /* by key */

/* The mount is part of it: one folder has different things mounted below it in each namespace. */
static uint64_t key_of(int folder_fd, const char *path)
{
	struct statx status;

	if (statx(folder_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		  &status))
		return 0;

	uint64_t parts[] = {status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
			    status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : 0};
	return hash_bytes((struct span){(const char *)parts, sizeof(parts)});
}

static bool has_room(void)
{
	static bool has_warned;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || pins.count < limit.rlim_cur / 4)
		return true;
	if (!has_warned)
		log_warning(
			"too many containers for %ju open files, so some lack JIT maps and debug files; raise the limit with ulimit -n",
			(uintmax_t)limit.rlim_cur);
	has_warned = true;
	return false;
}

static struct pin *pin_path(const char *path, const char *our_own)
{
	AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);
	uint64_t key = fd < 0 ? 0 : key_of(fd, "");

	if (!key || key == key_of(AT_FDCWD, our_own))
		return NULL;

	LOCKED(&lock);
	if (!idmap_find(&pins, key) && !has_room()) {
		/* Not NULL, which stands for our own root. Nothing can be opened below this. */
		close(fd);
		fd = open("/dev/null", O_PATH | O_CLOEXEC);
		key = 0;
	}

	struct pin *pin = idmap_get_pointer(&pins, key);
	if (!pin) {
		pin = xmalloc(sizeof(*pin));
		*pin = (struct pin){.key = key, .fd = TAKE_FD(fd)};
		idmap_put_pointer(&pins, key, pin);
	}
	pin->references++;
	return pin;
}

struct pin *pin_folder(const char *path)
{
	return pin_path(path, "/");
}

struct pin *pin_root(pid_t tid)
{
	return pin_folder(process_path(tid, "root").text);
}

struct pin *pin_mount_namespace(pid_t tid)
{
	return pin_path(process_path(tid, "ns/mnt").text, "/proc/self/ns/mnt");
}

int pin_fd(const struct pin *pin)
{
	return pin ? pin->fd : -1;
}

struct pin *pin_hold(struct pin *pin)
{
	LOCKED(&lock);
	if (pin)
		pin->references++;
	return pin;
}

static void close_pin(void *pointer)
{
	AUTO(free) struct pin *pin = pointer;

	close(pin->fd);
}

void pin_release(struct pin *pin)
{
	if (!pin)
		return;

	{
		LOCKED(&lock);
		if (--pin->references)
			return;
		idmap_remove(&pins, pin->key);
		if (!pins.count)
			idmap_deinit(&pins);
	}

	/* The last close of a namespace unmounts all that is in it. */
	job_dispose(close_pin, pin);
}
