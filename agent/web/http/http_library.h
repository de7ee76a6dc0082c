/*
 * libmicrohttpd, loaded when a server starts. Linked, it and its TLS libraries would cost every
 * other command, and each of our workers, megabytes and milliseconds.
 */
#pragma once

#include <microhttpd.h>

#include "base/shared_library.h"

#define HTTP_FUNCTIONS(X)                                                                          \
	X(MHD_add_response_header)                                                                 \
	X(MHD_create_response_from_buffer)                                                         \
	X(MHD_create_response_from_fd64)                                                           \
	X(MHD_destroy_response)                                                                    \
	X(MHD_get_connection_info)                                                                 \
	X(MHD_get_connection_values)                                                               \
	X(MHD_lookup_connection_value)                                                             \
	X(MHD_queue_response)                                                                      \
	X(MHD_start_daemon)                                                                        \
	X(MHD_stop_daemon)

struct http_library {
	HTTP_FUNCTIONS(SHARED_POINTER)
};

/* For use once it is loaded. */
extern const struct http_library *const mhd;

struct error *http_library_load(void);
