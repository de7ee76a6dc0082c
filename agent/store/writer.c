#include "agent/store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "agent/store/clock_steps.h"
#include "agent/store/derived.h"
#include "agent/store/forecast.h"
#include "agent/store/index.h"
#include "agent/store/keeper.h"
#include "base/log.h"
#include "base/path_walk.h"
#include "base/quantity.h"

#define USUAL_RETAIN_NS (7 * STORE_LONGEST_INTERVAL_NS)

enum { USUAL_MAX_BYTES = 1 << 30, MOST_WAITING_BYTES = 8 << 20, PARENT_FOLDER_MODE = 0755 };

/* An interval that is ready to be written. */
struct pending {
	uint64_t start_ns, samples;
	struct buffer content, description;
};

struct store_writer {
	const char *dir;
	int lock_fd; /* the folder itself, which can be locked on a read-only disk too */
	struct derived_files derived;
	struct clock_steps clock_steps;
	struct keeper keeper;
	struct forecast forecast;
	VEC(struct pending) waiting;
	size_t waiting_bytes;
	struct store_counts counts;
	struct interval_name newest; /* zeros until one is written */
	uint64_t latest_second;	     /* no aged interval covers a later one */
	bool may_end_period;
	bool is_in_trouble;    /* and has said so */
	bool failed_since_add; /* anything, since the last interval came */
};

#define FIELD(name) offsetof(struct store_settings, name)

const struct option_table store_options = {
	"Store",
	(const struct option_spec[]){
		{"dir", 0, "DIR", option_set_text, FIELD(dir),
		 "keep profiles here (" STORE_DEFAULT_DIR ")"},
		{"retain", 0, "DURATION", option_set_duration, FIELD(retain_ns),
		 "remove older intervals (7d)"},
		{"max-size", 0, "SIZE", option_set_size, FIELD(max_bytes),
		 "age the oldest intervals beyond this, after derived files (1G)"},
		{0},
	},
};

const char *store_settings_dir(const struct store_settings *settings)
{
	return settings->dir ? settings->dir : STORE_DEFAULT_DIR;
}

static struct error *make_folder(const char *path, mode_t mode)
{
	AUTO(close) int folder_fd = -1;
	AUTO(error_free) struct error *err = path_make_folder(path, mode, &folder_fd);

	if (err)
		return err->code == EEXIST ? NULL : error_wrap(TAKE(err), "cannot create %s", path);

	/* A synced file is only as safe as its folder's name. */
	AUTO(close) int fd = openat(folder_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		fsync(fd);
	return NULL;
}

struct error *store_make_folder(const char *dir)
{
	AUTO(free) char *path = xstrdup(dir);

	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (slash[1 + strspn(slash + 1, "/")])
			error_free(make_folder(path, PARENT_FOLDER_MODE));
		*slash = '/';
	}
	return make_folder(dir, STORE_FOLDER_MODE);
}

static bool holds_folder(const struct store_writer *writer)
{
	struct stat held, named;

	return writer->lock_fd >= 0 && fstat(writer->lock_fd, &held) == 0 &&
	       stat(writer->dir, &named) == 0 && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}

static uint64_t find_latest_second(const char *dir)
{
	SCOPED(vec_deinit) u64_vec days = {0};
	SCOPED(vec_deinit) interval_name_vec names = {0};
	uint64_t second = 0;

	error_free(store_list_days(dir, &days));
	while (days.count && !names.count)
		error_free(store_list_day(dir, days.items[--days.count], &names));
	vec_foreach (name, &names)
		second = MAX(second, interval_last_second(*name));
	return second;
}

static struct error *lock_folder(struct store_writer *writer)
{
	struct error *err = store_make_folder(writer->dir);

	if (err)
		return err;

	AUTO(close) int fd = open(writer->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_system(errno, "cannot open %s", writer->dir);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK
			       ? error_new("another daemon is already writing to %s; stop it, or "
					   "use another --dir",
					   writer->dir)
			       : error_system(errno, "cannot lock %s", writer->dir);
	err = store_check_version(writer->dir);
	if (err)
		return err;
	close_on_exit(&writer->lock_fd);
	writer->lock_fd = TAKE_FD(fd);
	retention_remove_temp_files(writer->dir);
	writer->latest_second = find_latest_second(writer->dir);
	return NULL;
}

/* Also for each interval: the folder may have been removed, or another disk mounted there. */
static struct error *claim_folder(struct store_writer *writer)
{
	AUTO(free) char *path = xasprintf("%s/" STORE_VERSION_FILE, writer->dir);
	struct error *err = holds_folder(writer) ? NULL : lock_folder(writer);

	return err || store_file_size(path) ? err : store_write_version(writer->dir);
}

static void report(struct store_writer *writer, struct error *err)
{
	if (!err)
		return;
	if (!writer->is_in_trouble)
		log_warning("%s (sampling goes on, and each interval tries again)", err->text);
	error_free(err);
	writer->counts.failed_writes++;
	writer->is_in_trouble = writer->failed_since_add = true;
}

static bool is_disk_full(const struct error *err)
{
	return err && (err->code == ENOSPC || err->code == EDQUOT);
}

static struct error *advise_on_folder(struct error *err)
{
	/* It may carry a remedy already. */
	if (!err->code || strchr(err->text, ';'))
		return err;
	return error_advise(err, "%sname a folder that you may write to with --dir",
			    err->code == EACCES && geteuid() != 0 ? "use sudo, or " : "");
}

struct error *store_writer_open(const struct store_settings *settings,
				const struct view_settings *view, struct store_writer **ret)
{
	AUTO(store_writer_free) struct store_writer *writer = xcalloc(1, sizeof(*writer));
	const char *dir = store_settings_dir(settings);

	*writer = (struct store_writer){.dir = dir, .lock_fd = -1};
	writer->keeper.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (writer->keeper.done_fd < 0)
		return error_system(errno, "eventfd");
	writer->keeper.retention = (struct retention){
		.dir = dir,
		.retain_ns = settings->retain_ns ? settings->retain_ns : USUAL_RETAIN_NS,
		.max_bytes = settings->max_bytes ? settings->max_bytes : USUAL_MAX_BYTES,
	};
	writer->derived = (struct derived_files){dir, view, writer->keeper.retention.max_bytes};
	clock_steps_init(&writer->clock_steps, dir, writer->keeper.retention.retain_ns);

	struct error *err = claim_folder(writer);
	if (!err && faccessat(AT_FDCWD, dir, W_OK, AT_EACCESS) < 0 && errno != EROFS)
		err = error_system(errno, "cannot write to %s", dir);
	if (err && !is_disk_full(err))
		return advise_on_folder(err);
	report(writer, err);
	*ret = TAKE(writer);
	return NULL;
}

static struct interval_name free_name(const struct store_writer *writer, uint64_t start_ns)
{
	struct interval_name name = {start_ns / NS_PER_SECOND, 1};

	if (name.second <= writer->latest_second)
		name.serial += store_covered_serial(writer->dir, name.second);
	while (interval_exists(writer->dir, name))
		name.serial++;
	return name;
}

/* Succeeds once the pprof is stored: all else can be derived from it. */
static struct error *write_pending(struct store_writer *writer, const struct pending *pending)
{
	struct interval_name name = free_name(writer, pending->start_ns);
	AUTO(free) char *folder = store_day_path(writer->dir, interval_day(name), "");
	AUTO(free) char *path = interval_path(writer->dir, name, STORE_ENDING);
	struct span content = buffer_span(&pending->content);
	struct error *err = make_folder(folder, STORE_FOLDER_MODE);

	if (err || (err = store_write_file(path, content)))
		return err;
	writer->newest = name;
	writer->latest_second = MAX(writer->latest_second, name.second);
	writer->may_end_period = true;
	writer->counts.intervals++;
	writer->counts.samples += pending->samples;

	uint64_t line_bytes;
	report(writer, index_append(writer->dir, name, content.size,
				    buffer_span(&pending->description), &line_bytes));
	writer->keeper.retention.used_bytes += content.size + line_bytes;
	if (writer->waiting.count == 1)
		report(writer, latest_link(writer->dir, name, STORE_ENDING,
					   &writer->keeper.retention.used_bytes));
	return NULL;
}

static void forget_oldest(struct store_writer *writer)
{
	struct pending *oldest = writer->waiting.items;

	writer->waiting_bytes -= oldest->content.capacity + oldest->description.capacity;
	buffer_deinit(&oldest->content);
	buffer_deinit(&oldest->description);
	memmove(oldest, oldest + 1, --writer->waiting.count * sizeof(*oldest));
}

static struct error *try_waiting(struct store_writer *writer)
{
	struct error *err = claim_folder(writer);

	/* Clock steps go first, or after a crash an interval's wrong date would be trusted. */
	if (!err)
		report(writer, clock_steps_save(&writer->clock_steps));
	while (!err && writer->waiting.count &&
	       !(err = write_pending(writer, &writer->waiting.items[0])))
		forget_oldest(writer);
	return err;
}

static struct error *write_waiting(struct store_writer *writer)
{
	struct error *err = try_waiting(writer);

	/* No interval is dropped for the room that derived files take. */
	if (is_disk_full(err) && writer->waiting_bytes > MOST_WAITING_BYTES &&
	    holds_folder(writer)) {
		report(writer, err);
		report(writer, retention_remove_derived(&writer->keeper.retention, writer->newest));
		err = try_waiting(writer);
	}
	while (writer->waiting_bytes > MOST_WAITING_BYTES) {
		writer->counts.dropped_intervals++;
		writer->counts.dropped_samples += writer->waiting.items[0].samples;
		forget_oldest(writer);
	}
	return err;
}

/* Gives back the spare room, since the bytes may have to wait. */
static void shrink(struct buffer *buffer)
{
	buffer->capacity = buffer->size + 1;
	buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

static struct error *write_derived(struct store_writer *writer,
				   const struct kind_profiles *interval)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles summary;
	uint64_t *used_bytes = &writer->keeper.retention.used_bytes;

	summary_make(interval, &summary);
	report(writer, summary_write(writer->dir, writer->newest, &summary, used_bytes));
	return derived_files_write(
		&writer->derived, writer->newest,
		(struct derived_source){interval->of[KIND_CPU], summary.of[KIND_CPU]}, used_bytes);
}

void store_writer_add(struct store_writer *writer, const struct kind_profiles *interval)
{
	const struct profile *cpu = interval->of[KIND_CPU];
	struct pending pending = {.start_ns = cpu->start_ns, .samples = cpu->total};
	bool failed_before = writer->failed_since_add;

	store_file_encode(interval, &pending.content);
	index_describe(interval, false, &pending.description);
	shrink(&pending.content);
	forecast_add(&writer->forecast, &writer->keeper.retention, cpu, pending.content.size);
	writer->waiting_bytes += pending.content.capacity + pending.description.capacity;
	vec_push(&writer->waiting, pending);
	writer->failed_since_add = false;
	clock_steps_observe(&writer->clock_steps, cpu->start_ns + cpu->duration_ns,
			    cpu->duration_ns);

	report(writer, write_waiting(writer) ?: write_derived(writer, interval));

	/* A disk that is nearly full lets some writes through, which is no recovery yet. */
	if (writer->is_in_trouble && !writer->failed_since_add && !failed_before) {
		log_note("%s is being written again; %s interval%s lost so far", writer->dir,
			 format_count(writer->counts.dropped_intervals).text,
			 plural(writer->counts.dropped_intervals));
		writer->is_in_trouble = false;
	}
}

void store_writer_tidy(struct store_writer *writer, uint64_t now_ns)
{
	clock_steps_observe(&writer->clock_steps, now_ns, 0);
	if (!holds_folder(writer))
		return;
	report(writer, clock_steps_save(&writer->clock_steps));
	if (writer->may_end_period)
		keeper_end_periods(&writer->keeper, writer->newest.second, now_ns / NS_PER_SECOND);
	writer->may_end_period = false;
	store_writer_carry_on(writer);
}

int store_writer_wake_fd(const struct store_writer *writer)
{
	return writer->keeper.done_fd;
}

void store_writer_carry_on(struct store_writer *writer)
{
	eventfd_read(writer->keeper.done_fd, &(eventfd_t){0});
	if (holds_folder(writer))
		report(writer, keeper_carry_on(&writer->keeper, writer->newest,
					       clock_steps_cutoff_ns(&writer->clock_steps)));
	else
		chore_free(TAKE(writer->keeper.chore));
}

void store_writer_settle(struct store_writer *writer, uint64_t deadline_ns)
{
	while (writer->keeper.chore && monotonic_ns() < deadline_ns)
		if (poll(&(struct pollfd){writer->keeper.done_fd, POLLIN}, 1,
			 poll_timeout_until(deadline_ns)) > 0)
			store_writer_carry_on(writer);
}

struct store_counts store_writer_counts(const struct store_writer *writer)
{
	struct store_counts counts = writer->counts;

	counts.used_bytes = writer->keeper.retention.used_bytes;
	counts.max_bytes = writer->keeper.retention.max_bytes;
	counts.size_losses = writer->keeper.retention.losses;
	counts.waiting_intervals = writer->waiting.count;
	vec_foreach (pending, &writer->waiting)
		counts.waiting_samples += pending->samples;
	return counts;
}

void store_writer_free(struct store_writer *writer)
{
	if (!writer)
		return;
	while (writer->waiting.count)
		forget_oldest(writer);
	vec_deinit(&writer->waiting);
	keeper_deinit(&writer->keeper);
	clock_steps_deinit(&writer->clock_steps);
	close_on_exit(&writer->lock_fd);
	free(writer);
}
