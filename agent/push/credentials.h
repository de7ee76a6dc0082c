/* The file that says as whom we push. No message ever repeats any of its content. */
#pragma once

#include "base/buffer.h"

/* Each is NULL when absent. All zeros means none. */
struct credentials {
	char *tenant;
	char *token;
	char *user, *password;
};

struct error *credentials_read(const char *path, struct credentials *ret);

void credentials_deinit(struct credentials *credentials);
