/*
 * A descriptor that keeps a process's root or mount namespace within reach after it has exited.
 * All who pin the same thing share one descriptor. Safe from any thread.
 *
 * Pins take at most a quarter of the descriptors that we may have. Past that, a new one leads
 * nowhere.
 */
#pragma once

#include <sys/types.h>

struct pin;

/* NULL if the thread is gone or may not be looked into, or if what it has is our own too. */
struct pin *pin_root(pid_t tid);
struct pin *pin_mount_namespace(pid_t tid);

/* The same for a folder that stands for a root. */
struct pin *pin_folder(const char *path);

/* An O_PATH descriptor; -1 for NULL, which target_root_open() takes for our own root. */
int pin_fd(const struct pin *pin);

/* Both accept NULL. */
struct pin *pin_hold(struct pin *pin);
void pin_release(struct pin *pin);
