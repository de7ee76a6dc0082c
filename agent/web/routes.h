/* Which handler answers which method and path. */
#pragma once

#include "agent/web/http/request.h"

struct route {
	const char *method;
	const char *pattern; /* a path, or the start of one and a star */
	request_handler *handle;
	bool is_public;	 /* needs no token */
	bool takes_file; /* the body goes to disk, and may be large */
};

/* Checks the request with the guards, finds its route and sets its `rest`. */
struct error *routes_admit(struct request *request, const struct route **ret);
