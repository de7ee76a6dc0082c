#include "agent/push/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/stream.h"

enum { MAX_LINE = 16 * 1024, MAX_LINES = 1000 };

static char **field_named(struct credentials *credentials, struct span key)
{
	if (span_equal(key, SPAN("tenant")))
		return &credentials->tenant;
	if (span_equal(key, SPAN("token")))
		return &credentials->token;
	if (span_equal(key, SPAN("user")))
		return &credentials->user;
	return span_equal(key, SPAN("password")) ? &credentials->password : NULL;
}

static struct error *read_line(struct credentials *credentials, struct span line)
{
	char **field = field_named(credentials, span_trim(span_cut(&line, '=')));
	struct span value = span_trim(line);

	if (!field || !value.size)
		return error_new("expected tenant=, token=, user= or password=, and a value");
	if (*field)
		return error_new("the key is given twice");
	if (value.size > MAX_LINE)
		return error_new("the value is over %d bytes", MAX_LINE);

	/* The values go into headers. */
	for (size_t i = 0; i < value.size; i++)
		if ((unsigned char)value.data[i] < ' ')
			return error_new("the value holds a control character");
	*field = xasprintf("%.*s", SPAN_ARG(value));
	return NULL;
}

static struct error *read_lines(struct stream *in, struct credentials *ret)
{
	for (struct span line; stream_line(in, &line);) {
		if (stream_line_number(in) > MAX_LINES)
			return error_new("over %d lines", MAX_LINES);
		line = span_trim(line);
		if (!line.size || line.data[0] == '#')
			continue;

		struct error *err = read_line(ret, line);
		if (err)
			return error_wrap(err, "line %" PRIu64, stream_line_number(in));
	}
	return stream_check(in);
}

static struct error *check_whole(const struct credentials *credentials)
{
	if (!credentials->user != !credentials->password)
		return error_new("user= and password= go together");
	if (credentials->user && credentials->token)
		return error_new("give either token=, or user= and password=");
	if (!credentials->user && !credentials->token && !credentials->tenant)
		return error_new("holds no credentials");
	return NULL;
}

struct error *credentials_read(const char *path, struct credentials *ret)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "%s", path);

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	struct error *err = read_lines(in, ret);
	return error_wrap(err ? err : check_whole(ret), "%s", path);
}

void credentials_deinit(struct credentials *credentials)
{
	free(credentials->tenant);
	free(credentials->token);
	free(credentials->user);
	free(credentials->password);
	*credentials = (struct credentials){0};
}
