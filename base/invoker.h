/* The user on whose behalf we run: the one who called sudo, else ourselves. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct account {
	uid_t uid;
	gid_t gid;
};

/* False unless we are root through sudo. */
bool invoker_behind_sudo(struct account *ret);

/* Under sudo, gives an open file or folder to the user who called it. */
void invoker_give(int fd);
