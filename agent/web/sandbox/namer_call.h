/* The server's side of naming: runs the namer on a profile, and has debuginfod asked for it. */
#pragma once

#include "agent/web/http/request.h"

/* Start from all zeros. The spans point into `output`. */
struct namer_result {
	struct span pprof;		  /* empty if there are no new names */
	struct span unread_modules;	  /* a list for a message; empty if each had a file */
	struct span unidentified_modules; /* likewise, of those without a build id */
	struct span wanted_build_ids;
	struct buffer output;
};

/* `options` are the worker's. The error tells nothing of the host's files, and fails no request. */
struct error *namer_call(const struct request *request, struct span pprof, const text_vec *options,
			 struct namer_result *ret);

void namer_result_deinit(struct namer_result *result);
