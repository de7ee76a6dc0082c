#include "symbolize/binary/debug_set.h"

#include "base/log.h"
#include "symbolize/binary/debuginfod.h"
#include "symbolize/dwarf/section.h"

static void wanted_file_deinit(struct wanted_file *wanted)
{
	download_free(wanted->download);
	debug_file_deinit(&wanted->file);
}

void debug_set_deinit(struct debug_set *set)
{
	wanted_file_deinit(&set->separate);
	wanted_file_deinit(&set->shared);
}

static bool has_dwarf(const struct elf_file *file)
{
	return file && debug_section_exists(file, ".debug_info");
}

const struct elf_file *debug_set_separate(struct debug_set *set)
{
	if (!set->separate.was_sought && !has_dwarf(set->binary))
		set->separate.file = debug_file_find(set->search, set->binary, set->binary_path);
	set->separate.was_sought = true;
	return set->separate.file.elf;
}

const struct elf_file *debug_set_dwarf(struct debug_set *set)
{
	if (has_dwarf(set->binary))
		return set->binary;
	return has_dwarf(debug_set_separate(set)) ? set->separate.file.elf : NULL;
}

static void request(struct wanted_file *wanted, struct span build_id)
{
	if (!wanted->was_requested && !wanted->file.elf)
		wanted->download = download_start(build_id);
	wanted->was_requested = true;
}

void debug_set_request(struct debug_set *set)
{
	if (download_is_possible() && !debug_set_dwarf(set))
		request(&set->separate, set->binary->build_id);
}

static void collect(const struct debug_set *set, struct wanted_file *wanted, struct span build_id)
{
	if (!wanted->download)
		return;
	if (!wanted->was_awaited && !download_wait(wanted->download))
		log_warning("debuginfod has not delivered the debug file of %s in time",
			    set->binary_path);
	wanted->was_awaited = true;
	if (download_is_done(wanted->download)) {
		wanted->file =
			debug_file_adopt(download_fd(wanted->download), "debuginfod", build_id);
		download_free(TAKE(wanted->download));
	}
}

void debug_set_complete(struct debug_set *set)
{
	debug_set_request(set);
	collect(set, &set->separate, set->binary->build_id);

	const struct elf_file *dwarf = debug_set_dwarf(set);

	if (!dwarf)
		return;
	if (!set->shared.was_sought)
		set->shared.file = debug_file_find_shared(
			set->search, dwarf, set->separate.file.path ?: set->binary_path);
	set->shared.was_sought = true;
	request(&set->shared, debug_file_shared_id(dwarf));
	collect(set, &set->shared, debug_file_shared_id(dwarf));
}

bool debug_set_has_news(const struct debug_set *set)
{
	const struct wanted_file *pending = set->separate.download ? &set->separate : &set->shared;

	return pending->download && pending->was_awaited && download_is_done(pending->download);
}
