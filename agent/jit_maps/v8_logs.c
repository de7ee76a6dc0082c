#include "agent/jit_maps/v8_logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/jit_maps/temp_files.h"
#include "base/quantity.h"

enum { MAX_DEPTH = 16, MAX_ENTRIES = 200000 };

static bool is_ours(DIR *folder, const char *name, struct v8_log_search search)
{
	struct span rest = span_of(name);
	struct stat status;
	uint64_t number;

	return span_drop_prefix(&rest, SPAN("isolate-")) &&
	       span_drop_suffix(&rest, SPAN("-v8.log")) &&
	       parse_hex(span_cut(&rest, '-'), &number) && parse_decimal(rest, &number) &&
	       idmap_find(search.pids, number) &&
	       fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       status.st_mtime >= search.since;
}

size_t v8_logs_remove(int folder_fd, struct v8_log_search search)
{
	DIR *folders[MAX_DEPTH] = {open_subfolder(folder_fd, ".")};
	size_t removed = 0;
	size_t seen = 0;

	for (size_t depth = folders[0] != NULL; depth;) {
		DIR *folder = folders[depth - 1];
		const struct dirent *entry = seen++ < MAX_ENTRIES ? readdir(folder) : NULL;

		if (!entry) {
			closedir(folders[--depth]);
		} else if (is_ours(folder, entry->d_name, search)) {
			removed += unlinkat(dirfd(folder), entry->d_name, 0) == 0;
		} else if (search.descends && entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
			   depth < MAX_DEPTH) {
			folders[depth] = open_subfolder(dirfd(folder), entry->d_name);
			depth += folders[depth] != NULL;
		}
	}
	return removed;
}
