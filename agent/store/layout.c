#include "agent/store/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/timestamp.h"

enum { DATE_LENGTH = sizeof("YYYY-MM-DD") - 1, CLOCK_LENGTH = sizeof("HHMMSS") - 1 };
enum { LARGEST_VERSION_FILE = 4096 };

static const struct atomic_file_options file_options = {.mode = STORE_FILE_MODE, .sync = true};

const char *const store_derived_endings[] = {".folded", ".svg", NULL};

static bool take_clock(struct span *text, uint64_t day, uint64_t *ret_second)
{
	uint64_t clock;

	if (text->size < CLOCK_LENGTH || !parse_decimal(span_slice(*text, 0, CLOCK_LENGTH), &clock))
		return false;
	*text = span_skip(*text, CLOCK_LENGTH);

	uint64_t hour = clock / 10000, minute = clock / 100 % 100, second = clock % 100;
	*ret_second = day * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second;
	return hour < 24 && minute < 60 && second < 60;
}

bool interval_name_take(struct span *text, uint64_t day, struct interval_name *ret)
{
	uint64_t first, last, serial = 1;

	if (!take_clock(text, day, &first))
		return false;
	if (span_drop_prefix(text, SPAN("-"))) {
		struct span rest = *text;
		struct span stem = span_cut(&rest, '.');
		struct span digits = span_cut(&stem, '_');

		if (!parse_decimal(digits, &serial) || digits.data[0] == '0' || serial < 2 ||
		    serial > UINT32_MAX)
			return false;
		*text = span_skip(*text, digits.size);
	}
	*ret = (struct interval_name){first, (uint32_t)serial};
	if (!span_drop_prefix(text, SPAN("_")))
		return true;
	if (!take_clock(text, day, &last) || last < first ||
	    last / SECONDS_PER_HOUR != first / SECONDS_PER_HOUR)
		return false;
	ret->span_seconds = (uint32_t)(last - first + 1);
	return true;
}

static unsigned clock_of(uint64_t second)
{
	unsigned of_day = (unsigned)(second % SECONDS_PER_DAY);

	return of_day / 3600 * 10000 + of_day / 60 % 60 * 100 + of_day % 60;
}

char *interval_stem(struct interval_name name)
{
	AUTO(free)
	char *first = name.serial > 1 ? xasprintf("%06u-%u", clock_of(name.second), name.serial)
				      : xasprintf("%06u", clock_of(name.second));

	return interval_is_aged(name)
		       ? xasprintf("%s_%06u", first, clock_of(interval_last_second(name)))
		       : TAKE(first);
}

uint64_t interval_step_ns(struct interval_name name, uint64_t duration_ns)
{
	bool is_short = name.second / TEN_MINUTES == interval_last_second(name) / TEN_MINUTES;
	uint64_t step_ns = (is_short ? TEN_MINUTES : SECONDS_PER_HOUR) * NS_PER_SECOND;

	if (!interval_is_aged(name))
		return 0;
	return duration_ns < 2 * step_ns ? step_ns : duration_ns; /* with a long --interval */
}

char *store_day_path(const char *dir, uint64_t day, const char *file)
{
	return xasprintf("%s/%.*s%s%s", dir, DATE_LENGTH,
			 format_timestamp_utc(day * SECONDS_PER_DAY * NS_PER_SECOND).text,
			 *file ? "/" : "", file);
}

char *interval_path(const char *dir, struct interval_name name, const char *ending)
{
	AUTO(free) char *stem = interval_stem(name);
	AUTO(free) char *file = xasprintf("%s%s", stem, ending);

	return store_day_path(dir, interval_day(name), file);
}

static struct error *advise_on_rights(struct error *err)
{
	if (err->code != EACCES)
		return err;
	return error_advise(err, "profiles are private: use sudo, or join the folder's group");
}

struct error *store_check_version(const char *dir)
{
	AUTO(free) char *path = xasprintf("%s/" STORE_VERSION_FILE, dir);
	SCOPED(buffer_deinit) struct buffer content = {0};
	AUTO(error_free) struct error *err = buffer_read_file(&content, path, LARGEST_VERSION_FILE);

	if (err && err->code == ENOTDIR)
		return error_system(ENOTDIR, "%s", dir);
	if (err)
		return err->code == ENOENT ? NULL : advise_on_rights(TAKE(err));

	struct span rest = buffer_span(&content);
	struct span line = span_trim(span_cut(&rest, '\n'));
	uint64_t version;
	if (!span_drop_prefix(&line, SPAN(STORE_VERSION_LEAD)) || !parse_decimal(line, &version) ||
	    !version)
		return error_new("%s does not say \"" STORE_VERSION_LEAD "N\"; is %s our store?",
				 path, dir);
	if (version > STORE_VERSION)
		return error_new("%s has store format version %" PRIu64 ", newer than our %d; "
				 "upgrade flameagent, or use another --dir",
				 dir, version, STORE_VERSION);
	return NULL;
}

struct error *store_write_version(const char *dir)
{
	AUTO(free) char *path = xasprintf("%s/" STORE_VERSION_FILE, dir);
	AUTO(free) char *text = xasprintf(STORE_VERSION_LEAD "%d\n", STORE_VERSION);

	return store_write_file(path, span_of(text));
}

struct error *store_visit_folder(const char *path, store_entry_visitor *visit, void *context)
{
	DIR *folder = opendir(path);

	if (!folder && (errno == ENOENT || errno == ENOTDIR))
		return NULL;
	if (!folder)
		return advise_on_rights(error_system(errno, "cannot read %s", path));
	for (const struct dirent *entry; (entry = readdir(folder));)
		visit(context, entry->d_name);
	closedir(folder);
	return NULL;
}

static void collect_day(void *days, const char *name)
{
	if (strlen(name) != DATE_LENGTH)
		return;

	AUTO(free) char *midnight = xasprintf("%sT00:00:00Z", name);
	uint64_t ns;
	AUTO(error_free) struct error *err = parse_timestamp(midnight, 0, &ns);
	if (!err && !strcmp(format_timestamp_utc(ns).text, midnight))
		vec_push((u64_vec *)days, ns / NS_PER_SECOND / SECONDS_PER_DAY);
}

static int compare_days(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct error *store_list_days(const char *dir, u64_vec *ret)
{
	struct error *err = store_visit_folder(dir, collect_day, ret);

	vec_sort(ret, compare_days);
	return err;
}

bool interval_exists(const char *dir, struct interval_name name)
{
	AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);
	struct stat status;

	return lstat(path, &status) == 0;
}

uint64_t store_file_size(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}

uint64_t interval_size(const char *dir, struct interval_name name, const char *ending)
{
	AUTO(free) char *path = interval_path(dir, name, ending);

	return store_file_size(path);
}

struct error *store_begin_file(const char *path, struct atomic_file **ret)
{
	return atomic_file_open(path, file_options, ret);
}

struct error *store_write_file(const char *path, struct span content)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	struct error *err = store_begin_file(path, &file);

	if (err)
		return err;
	fwrite(content.data, 1, content.size, atomic_file_stream(file));
	return atomic_file_commit(file);
}

struct error *store_link_file(const char *source, const char *path)
{
	AUTO(close) int fd = open(source, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	return fd < 0 ? error_system(errno, "%s", source)
		      : atomic_file_link(fd, path, file_options);
}
