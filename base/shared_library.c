#include "base/shared_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/locked.h"

static struct error *load(struct shared_library *library)
{
	void *handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL);

	if (!handle)
		return error_new("%s", dlerror());
	for (const struct shared_function *each = library->functions; each->name; each++) {
		void *address = dlsym(handle, each->name);

		if (!address)
			return error_new("%s is too old to have %s", library->soname, each->name);
		memcpy(each->pointer, &address, sizeof(address));
	}
	library->loaded = true;
	return NULL;
}

struct error *shared_library_load(struct shared_library *library)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	LOCKED(&lock);
	struct error *err = library->loaded ? NULL : load(library);
	return error_advise(err, "install the package %s", library->package);
}
