#include "base/invoker.h"

#include <errno.h>

#include "base/log.h"
#include "base/quantity.h"

bool invoker_behind_sudo(struct account *ret)
{
	uint64_t uid;
	uint64_t gid;

	if (geteuid() != 0 || !parse_decimal(span_of(getenv("SUDO_UID")), &uid) ||
	    !parse_decimal(span_of(getenv("SUDO_GID")), &gid) || !uid)
		return false;
	*ret = (struct account){(uid_t)uid, (gid_t)gid};
	return true;
}

void invoker_give(int fd)
{
	struct account user;

	if (invoker_behind_sudo(&user) && fchown(fd, user.uid, user.gid) < 0)
		log_warning_for(error_system(errno, "cannot give an output to user %u", user.uid));
}
