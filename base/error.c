#include "base/error.h"

#include <string.h>

static struct error *error_with_text(char *text, int code)
{
	struct error *err = xmalloc(sizeof(*err));

	err->text = text;
	err->code = code;
	return err;
}

static struct error *replace_text(struct error *err, char *text)
{
	free(err->text);
	err->text = text;
	return err;
}

struct error *error_new(const char *format, ...)
{
	return error_with_text(FORMATTED(format), 0);
}

struct error *error_system(int code, const char *format, ...)
{
	AUTO(free) char *what = FORMATTED(format);

	return error_with_text(xasprintf("%s: %s", what, strerror(code)), code);
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;

	AUTO(free) char *context = FORMATTED(format);
	return replace_text(err, xasprintf("%s: %s", context, err->text));
}

struct error *error_advise(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;

	AUTO(free) char *remedy = FORMATTED(format);
	return replace_text(err, xasprintf("%s; %s", err->text, remedy));
}

void error_free(struct error *err)
{
	if (!err)
		return;
	free(err->text);
	free(err);
}
