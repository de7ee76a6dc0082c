/*
 * A compressed section gets address space for all of its bytes, and blocks are filled in as they
 * are read. A stream only goes forwards, so zlib's state is saved at intervals, and a block that
 * was skipped or forgotten is reached again from the checkpoint before it. zstd starts over.
 */
#include "symbolize/dwarf/section.h"

#include <sys/mman.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/cursor.h"

enum {
	BLOCK_SIZE = 32 * 1024,
	TRIM_ABOVE_BLOCKS = 32,
	MAX_KEPT_BLOCKS = 2048,
	MAX_CHECKPOINTS = 24,
	LEAST_CHECKPOINT_GAP = 8, /* blocks */
	CHECKPOINT_MEMORY = 40 * 1024,
	MAX_PASSES = 3, /* over the whole section, before its blocks are kept instead */
	MAX_SIZE = 1024 * 1024 * 1024,
	MAX_STRING_SIZE = 16 * 1024,
	COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
};

struct debug_section {
	const struct elf_file *file;
	struct span stored; /* in the file, less any compression header */
	uint64_t size;

	/* Only if it is compressed. */
	char *plain;
	bool *is_present; /* by block */
	size_t block_count, present_count;
	size_t decoded_count; /* since the last release */
	size_t next_block, stored_at;
	bool is_damaged;
	ZSTD_DCtx *zstd;
	z_stream zlib;
	z_stream checkpoints[MAX_CHECKPOINTS]; /* zlib forbids moving them */
	size_t checkpoint_count, checkpoint_gap;
};

static const struct elf_section *find(const struct elf_file *file, const char *name)
{
	const struct elf_section *section = elf_file_section(file, name);
	AUTO(free) char *old_name = section ? NULL : xasprintf(".z%s", name + 1);

	return section ? section : elf_file_section(file, old_name);
}

bool debug_section_exists(const struct elf_file *file, const char *name)
{
	return find(file, name);
}

/* Returns the kind of compression, or 0 for a header that makes no sense. */
static uint32_t read_header(struct debug_section *section, bool is_old_style)
{
	struct cursor in = cursor_over(section->stored);
	uint32_t kind = cursor_u32(&in);

	if (is_old_style) {
		kind = ELFCOMPRESS_ZLIB;
		section->size = __builtin_bswap64(cursor_u64(&in));
	} else if (elf_file_is_64_bit(section->file)) {
		cursor_u32(&in);
		section->size = cursor_u64(&in);
		cursor_u64(&in); /* alignment */
	} else {
		section->size = cursor_u32(&in);
		cursor_u32(&in);
	}
	section->stored = span_skip(section->stored, in.at);
	return in.failed || !section->size || section->size > MAX_SIZE ||
			       section->stored.size > MAX_SIZE
		       ? 0
		       : kind;
}

static bool prepare_decoder(struct debug_section *section, uint32_t kind)
{
	if (kind != ELFCOMPRESS_ZLIB && kind != COMPRESSION_ZSTD)
		return false;
	section->block_count = (section->size - 1) / BLOCK_SIZE + 1;
	section->checkpoint_gap = section->block_count / MAX_CHECKPOINTS + 1;
	if (section->checkpoint_gap < LEAST_CHECKPOINT_GAP)
		section->checkpoint_gap = LEAST_CHECKPOINT_GAP;

	/* One block more takes those that are only passed through. */
	size_t size = (section->block_count + 1) * BLOCK_SIZE;
	char *plain = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (plain == MAP_FAILED)
		return false;
	madvise(plain, size, MADV_NOHUGEPAGE);
	section->plain = plain;
	section->is_present = xcalloc(section->block_count, sizeof(bool));
	if (kind == COMPRESSION_ZSTD ? !(section->zstd = ZSTD_createDCtx())
				     : inflateInit(&section->zlib) != Z_OK)
		out_of_memory();
	/* The checksum is at the end, where a lookup seldom gets. */
	inflateValidate(&section->zlib, false);
	return true;
}

struct debug_section *debug_section_open(const struct elf_file *file, const char *name)
{
	const struct elf_section *found = find(file, name);

	return found ? debug_section_new(file, found) : NULL;
}

struct debug_section *debug_section_new(const struct elf_file *file,
					const struct elf_section *found)
{
	struct debug_section *section = xmalloc(sizeof(*section));
	bool is_old_style = span_starts_with(span_of(found->name), SPAN(".z"));

	*section = (struct debug_section){file, found->bytes, found->bytes.size};
	if ((is_old_style || found->header.sh_flags & SHF_COMPRESSED) &&
	    !prepare_decoder(section, read_header(section, is_old_style)))
		debug_section_free(TAKE(section));
	return section;
}

void debug_section_free(struct debug_section *section)
{
	if (!section)
		return;
	if (section->plain)
		munmap(section->plain, (section->block_count + 1) * BLOCK_SIZE);
	for (size_t i = 0; i < section->checkpoint_count; i++)
		inflateEnd(&section->checkpoints[i]);
	inflateEnd(&section->zlib);
	ZSTD_freeDCtx(section->zstd);
	free(section->is_present);
	free(section);
}

uint64_t debug_section_size(const struct debug_section *section)
{
	return section ? section->size : 0;
}

/* Writes some of the `size` bytes that come next, and returns how many. */
static size_t decode_some(struct debug_section *section, char *out, size_t size)
{
	struct span in =
		elf_file_read(section->file, section->stored, section->stored_at, BLOCK_SIZE);
	size_t taken;
	size_t given;
	bool failed;

	if (section->zstd) {
		ZSTD_inBuffer from = {in.data, in.size};
		ZSTD_outBuffer to = {out, size};

		failed = ZSTD_isError(ZSTD_decompressStream(section->zstd, &to, &from));
		taken = from.pos;
		given = to.pos;
	} else {
		z_stream *zlib = &section->zlib;

		zlib->next_in = (const Bytef *)in.data;
		zlib->avail_in = (uInt)in.size;
		zlib->next_out = (Bytef *)out;
		zlib->avail_out = (uInt)size;
		failed = inflate(zlib, Z_NO_FLUSH) != Z_OK;
		taken = in.size - zlib->avail_in;
		given = size - zlib->avail_out;
	}
	section->stored_at += taken;
	section->is_damaged = failed || !(taken || given); /* or simply at its end */
	return given;
}

static bool should_keep_all(const struct debug_section *section)
{
	return section->decoded_count > MAX_PASSES * section->block_count &&
	       section->present_count < MAX_KEPT_BLOCKS;
}

static void decode_next_block(struct debug_section *section, bool keep)
{
	size_t block = section->next_block++;

	if (!section->zstd && block == section->checkpoint_count * section->checkpoint_gap &&
	    inflateCopy(&section->checkpoints[section->checkpoint_count++], &section->zlib) != Z_OK)
		out_of_memory();
	keep = keep && !section->is_present[block];

	char *out = section->plain + (keep ? block : section->block_count) * BLOCK_SIZE;

	for (size_t done = 0; done < BLOCK_SIZE && !section->is_damaged;)
		done += decode_some(section, out + done, BLOCK_SIZE - done);
	section->is_present[block] |= keep;
	section->present_count += keep;
	section->decoded_count++;
}

/* Puts the stream at or before `block`, as near as it can get without decoding. */
static void seek(struct debug_section *section, size_t block)
{
	size_t usable = block / section->checkpoint_gap + 1;

	if (usable > section->checkpoint_count)
		usable = section->checkpoint_count;

	size_t start = usable ? (usable - 1) * section->checkpoint_gap : 0;

	if (section->next_block >= start && section->next_block <= block)
		return;
	if (section->zstd) {
		ZSTD_DCtx_reset(section->zstd, ZSTD_reset_session_only);
	} else {
		inflateEnd(&section->zlib);
		if (inflateCopy(&section->zlib, &section->checkpoints[usable - 1]) != Z_OK)
			out_of_memory();
	}
	section->next_block = start;
	section->stored_at = section->zlib.total_in;
	section->is_damaged = false;
}

struct span debug_section_read(struct debug_section *section, uint64_t offset, uint64_t size)
{
	if (!section || offset >= section->size || !size)
		return SPAN("");
	if (!section->plain)
		return elf_file_read(section->file, section->stored, offset, size);
	if (size > section->size - offset)
		size = section->size - offset;
	for (size_t block = offset / BLOCK_SIZE; block * BLOCK_SIZE < offset + size; block++) {
		if (section->is_present[block])
			continue;
		seek(section, block);
		while (section->next_block <= block)
			decode_next_block(
				section, section->next_block == block || should_keep_all(section) ||
						 section->block_count <= TRIM_ABOVE_BLOCKS / 2);
	}
	return (struct span){section->plain + offset, size};
}

struct span debug_section_string(struct debug_section *section, uint64_t offset)
{
	for (size_t size = 256; size <= MAX_STRING_SIZE; size *= 8) {
		struct cursor in = cursor_over(debug_section_read(section, offset, size));
		struct span text = cursor_string(&in);

		if (!in.failed)
			return text;
	}
	return SPAN("");
}

static void forget_blocks(struct debug_section *section)
{
	madvise(section->plain, (section->block_count + 1) * BLOCK_SIZE, MADV_DONTNEED);
	memset(section->is_present, 0, section->block_count);
	section->present_count = 0;
}

void debug_section_trim(struct debug_section *section)
{
	if (section && section->present_count > TRIM_ABOVE_BLOCKS && !should_keep_all(section))
		forget_blocks(section);
}

void debug_section_release(struct debug_section *section)
{
	if (!section || !section->present_count)
		return;
	forget_blocks(section);
	section->decoded_count = 0;
}

size_t debug_section_memory(const struct debug_section *section)
{
	if (!section)
		return 0;
	return section->present_count * BLOCK_SIZE + section->checkpoint_count * CHECKPOINT_MEMORY +
	       ZSTD_sizeof_DCtx(section->zstd);
}
