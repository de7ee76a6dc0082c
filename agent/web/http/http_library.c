#include "agent/web/http/http_library.h"

static struct http_library lib;

const struct http_library *const mhd = &lib;

static struct shared_library libmicrohttpd = {
	"libmicrohttpd.so.12",
	"libmicrohttpd12",
	(const struct shared_function[]){HTTP_FUNCTIONS(SHARED_FUNCTION){0}},
};

struct error *http_library_load(void)
{
	return shared_library_load(&libmicrohttpd);
}
