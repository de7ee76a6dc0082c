/*
 * Opens a file only if a target's user could. The service may read everything but cannot take on
 * another user's id, so this goes by the modes of the file and its folders, and errs towards no.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"

struct target_user {
	uid_t uid;
	u32_vec groups;
	bool reads_all; /* as far as we can ourselves */
};

/* Fills one that is all zeros. False if the process is gone. */
bool target_user_of_process(pid_t pid, struct target_user *ret);

/* The owner of a file, in no group. It needs no deinit. */
struct target_user target_user_of_owner(uid_t uid);

void target_user_deinit(struct target_user *user);

/* As target_root_open(), for an absolute path. EACCES unless each of the users may read it. */
int target_user_open(const struct target_user *const *users, size_t user_count, int root_fd,
		     const char *path);
