#include "tests/unit/unwind_support.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/subprocess.h"
#include "tests/unit/unit.h"

static struct binary *open_descriptor(int fd, const char *path)
{
	static const struct naming_options options;
	struct binary *binary = NULL;

	if (fd >= 0)
		error_free(binary_open((struct binary_source){fd, path, -1}, &options, &binary));
	return binary;
}

struct buffer shell_output(const char *command, const char *input)
{
	const struct subprocess_options options = {(const char *[]){"sh", "-c", command, NULL}};
	struct subprocess_output output = {0};

	assert_ok(subprocess_run(&options, span_of(input), 0, &output));
	if (output.status)
		fail_msg("%s: %s", command, buffer_text(&output.err));
	buffer_deinit(&output.err);
	return output.out;
}

struct binary *open_binary_found_by(const char *command)
{
	AUTO(free) char *lenient = xasprintf("%s || true", command);
	SCOPED(buffer_deinit) struct buffer printed = shell_output(lenient, "");
	AUTO(free) char *path = xasprintf("%.*s", SPAN_ARG(span_trim(buffer_span(&printed))));

	return open_descriptor(open(path, O_RDONLY | O_CLOEXEC), path);
}

struct binary *open_binary_in_memory(struct span image)
{
	int fd = memfd_create("binary", MFD_CLOEXEC);

	assert_int_equal(write(fd, image.data, image.size), image.size);
	return open_descriptor(fd, "/memory");
}

void assert_table_is_sound(const struct unwind_table *table)
{
	assert_int_equal(table->rows.items[0].start, 0);
	assert_int_equal(table->rules.items[0].kind, RULE_FRAME_POINTER);
	vec_foreach (row, &table->rows) {
		assert_true(row->rule < table->rules.count);
		assert_true(row == table->rows.items ||
			    (row[-1].start < row->start && row[-1].rule != row->rule));
	}
}
