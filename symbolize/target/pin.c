#include "symbolize/target/pin.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/idmap.h"
#include "base/locked.h"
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

static struct pin *pin_path(const char *path, const char *our_own)
{
	AUTO(close) int fd = open(path, O_PATH | O_CLOEXEC);
	uint64_t key = fd < 0 ? 0 : key_of(fd, "");

	if (!key || key == key_of(AT_FDCWD, our_own))
		return NULL;

	LOCKED(&lock);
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

	/* Outside the lock: the last close of a namespace unmounts all that is in it. */
	close(pin->fd);
	free(pin);
}
