#include "symbolize/unwind/table_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/interner.h"

struct slot_head {
	uint64_t checksum; /* of all that follows */
	uint64_t key, size;
};

/* Followed by the rules, then the rows. */
struct part_head {
	uint32_t rule_count, row_count, switches_stacks;
};

struct packed_row {
	uint16_t start, rule;
};

static int cache_fd = -1;
static uint64_t own_identity;
static _Atomic uint64_t hit_count;

static bool is_ours_alone(const struct stat *file)
{
	return S_ISREG(file->st_mode) && file->st_uid == geteuid() && file->st_nlink == 1 &&
	       !(file->st_mode & (S_IRWXG | S_IRWXO)) &&
	       file->st_size <= (off_t)TABLE_CACHE_SLOTS * TABLE_CACHE_SLOT_BYTES;
}

struct error *table_cache_open(const char *folder)
{
	AUTO(free) char *path = xasprintf("%s/unwind-tables", folder);
	struct stat program, file;

	if (stat("/proc/self/exe", &program))
		return error_system(errno, "/proc/self/exe");
	own_identity = hash_bytes_stable(SPAN_OF_OBJECT(program.st_ctim)) ^ program.st_ino;

	mkdir(folder, 0700);
	if (!lstat(path, &file) && !is_ours_alone(&file))
		unlink(path);

	int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_system(errno, "%s", path);
	if (fstat(fd, &file) || !is_ours_alone(&file)) {
		close(fd);
		return error_new("%s: others can change it", path);
	}
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	cache_fd = fd;
	return NULL;
}

static uint64_t key_of(uint64_t identity, uint64_t base_vaddr)
{
	const uint64_t parts[] = {own_identity, identity, base_vaddr};

	return hash_bytes_stable(SPAN_OF_OBJECT(parts));
}

static off_t place_of(uint64_t key)
{
	return (off_t)(key % TABLE_CACHE_SLOTS) * TABLE_CACHE_SLOT_BYTES;
}

static uint64_t checksum_of(struct span slot)
{
	return hash_bytes_stable(span_skip(slot, sizeof(uint64_t)));
}

struct unwind_table *table_cache_decode(struct span bytes, uint64_t base_vaddr)
{
	AUTO(unwind_table_free) struct unwind_table *part = xcalloc(1, sizeof(*part));
	struct part_head head;

	if (bytes.size < sizeof(head))
		return NULL;
	memcpy(&head, bytes.data, sizeof(head));

	size_t rules_size = head.rule_count * sizeof(struct unwind_rule);
	if (!head.rule_count || !head.row_count ||
	    bytes.size != sizeof(head) + rules_size + head.row_count * sizeof(struct packed_row))
		return NULL;
	part->base_vaddr = base_vaddr;
	part->switches_stacks = head.switches_stacks;
	vec_reserve(&part->rules, head.rule_count);
	memcpy(part->rules.items, bytes.data + sizeof(head), rules_size);
	part->rules.count = head.rule_count;

	vec_reserve(&part->rows, head.row_count);
	for (size_t i = 0; i < head.row_count; i++) {
		struct packed_row row;

		memcpy(&row, bytes.data + sizeof(head) + rules_size + i * sizeof(row), sizeof(row));
		if (row.rule >= head.rule_count ||
		    (i ? row.start <= vec_last(&part->rows).start : row.start != 0))
			return NULL;
		vec_push(&part->rows, (struct unwind_row){row.start, row.rule});
	}
	return TAKE(part);
}

struct unwind_table *table_cache_find(uint64_t identity, uint64_t base_vaddr)
{
	uint64_t key = key_of(identity, base_vaddr);
	struct slot_head head;

	if (cache_fd < 0 || !identity ||
	    pread(cache_fd, &head, sizeof(head), place_of(key)) != sizeof(head) ||
	    head.key != key || head.size > TABLE_CACHE_SLOT_BYTES || head.size < sizeof(head))
		return NULL;

	AUTO(free) char *bytes = xmalloc(head.size);
	struct span slot = {bytes, head.size};
	if (pread(cache_fd, bytes, slot.size, place_of(key)) != (ssize_t)slot.size ||
	    checksum_of(slot) != head.checksum)
		return NULL;

	struct unwind_table *part = table_cache_decode(span_skip(slot, sizeof(head)), base_vaddr);
	hit_count += part != NULL;
	return part;
}

void table_cache_keep(uint64_t identity, const struct unwind_table *part)
{
	SCOPED(buffer_deinit) struct buffer slot = {0};
	struct slot_head head = {.key = key_of(identity, part->base_vaddr)};
	struct part_head counts = {(uint32_t)part->rules.count, (uint32_t)part->rows.count,
				   part->switches_stacks};

	if (cache_fd < 0 || !identity)
		return;
	buffer_add(&slot, SPAN_OF_OBJECT(head));
	buffer_add(&slot, SPAN_OF_OBJECT(counts));
	vec_foreach (rule, &part->rules)
		buffer_add(&slot, SPAN_OF_OBJECT(*rule));
	vec_foreach (row, &part->rows) {
		struct packed_row packed = {(uint16_t)row->start, (uint16_t)row->rule};

		buffer_add(&slot, SPAN_OF_OBJECT(packed));
	}
	if (slot.size > TABLE_CACHE_SLOT_BYTES)
		return;

	struct slot_head *kept = (struct slot_head *)slot.data;
	kept->size = slot.size;
	kept->checksum = checksum_of(buffer_span(&slot));

	/* A write that fails or is torn leaves a slot that its checksum refuses. */
	(void)!pwrite(cache_fd, slot.data, slot.size, place_of(head.key));
}

uint64_t table_cache_hit_count(void)
{
	return hit_count;
}
