#include "symbolize/elf/elf_file.h"

#include "base/cursor.h"

enum {
	MAX_SECTIONS = 4096,
	MAX_SEGMENTS = 1024,
	MAX_SECTION_NAMES_SIZE = 256 * 1024,
	MAX_NOTES_SIZE = 64 * 1024,
	MAX_STRING_SIZE = 16 * 1024,
};

static struct span clipped(struct span bytes, uint64_t offset, uint64_t size)
{
	if (offset >= bytes.size)
		return SPAN("");
	return (struct span){bytes.data + offset,
			     size < bytes.size - offset ? size : bytes.size - offset};
}

struct span elf_file_read(const struct elf_file *file, struct span bytes, uint64_t offset,
			  uint64_t size)
{
	struct span part = clipped(bytes, offset, size);

	if (file->mapping && part.size)
		mapped_file_touch(file->mapping, part);
	return part;
}

struct span elf_file_string(const struct elf_file *file, struct span bytes, uint64_t offset)
{
	struct cursor in = cursor_over(clipped(bytes, offset, MAX_STRING_SIZE));

	elf_file_read(file, bytes, offset, 1);
	return cursor_string(&in);
}

void elf_file_release(const struct elf_file *file)
{
	if (file->mapping)
		mapped_file_release(file->mapping);
}

static void read_segments(struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; i < file->header.e_phnum && i < MAX_SEGMENTS; i++) {
		if (gelf_getphdr(file->elf, i, &segment))
			vec_push(&file->segments, segment);
	}
}

static void read_sections(struct elf_file *file)
{
	struct elf_section section = {0};

	for (size_t i = 0; i < file->header.e_shnum; i++) {
		if (!gelf_getshdr(elf_getscn(file->elf, i), &section.header))
			break;
		section.bytes =
			clipped(file->bytes, section.header.sh_offset,
				section.header.sh_type == SHT_NOBITS ? 0 : section.header.sh_size);
		vec_push(&file->sections, section);
	}
	if (file->header.e_shstrndx < file->sections.count)
		buffer_add(&file->section_names,
			   clipped(file->sections.items[file->header.e_shstrndx].bytes, 0,
				   MAX_SECTION_NAMES_SIZE));

	const char *names = buffer_text(&file->section_names);

	vec_foreach (each, &file->sections)
		each->name = each->header.sh_name < file->section_names.size
				     ? names + each->header.sh_name
				     : "";
}

static void skip_padding(struct cursor *in, uint64_t alignment)
{
	cursor_skip(in, -in->at & (alignment == 8 ? 7U : 3U));
}

static void find_build_id(struct elf_file *file, struct span notes, uint64_t alignment)
{
	struct cursor in = cursor_over(clipped(notes, 0, MAX_NOTES_SIZE));

	while (cursor_left(&in) && !file->build_id.size) {
		uint32_t name_size = cursor_u32(&in);
		uint32_t id_size = cursor_u32(&in);
		uint32_t type = cursor_u32(&in);
		struct span name = cursor_bytes(&in, name_size);

		skip_padding(&in, alignment);

		struct span id = cursor_bytes(&in, id_size);

		skip_padding(&in, alignment);
		if (type == NT_GNU_BUILD_ID && span_equal(name, SPAN("GNU\0")) &&
		    id.size <= MAX_BUILD_ID_SIZE) {
			memcpy(file->build_id_bytes, id.data, id.size);
			file->build_id.size = id.size;
		}
	}
}

/* Sections come first: the segments of a debug file describe another file's bytes. */
static void read_build_id(struct elf_file *file)
{
	file->build_id.data = file->build_id_bytes;
	vec_foreach (section, &file->sections) {
		if (section->header.sh_type == SHT_NOTE)
			find_build_id(file, section->bytes, section->header.sh_addralign);
	}
	vec_foreach (segment, &file->segments) {
		if (segment->p_type == PT_NOTE)
			find_build_id(file,
				      clipped(file->bytes, segment->p_offset, segment->p_filesz),
				      segment->p_align);
	}
}

/* libelf allocates for every section that a header claims, before anything else is checked. */
static struct error *check_header(struct span bytes)
{
	struct cursor in = cursor_over(bytes);
	struct span ident = cursor_bytes(&in, EI_NIDENT);

	if (!span_starts_with(ident, SPAN(ELFMAG)))
		return error_new("not an ELF file");
	if (ident.data[EI_DATA] != ELFDATA2LSB)
		return error_new("not a little-endian ELF file");

	bool wide = ident.data[EI_CLASS] == ELFCLASS64;

	cursor_seek(&in, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));

	uint64_t table_offset = wide ? cursor_u64(&in) : cursor_u32(&in);

	cursor_seek(&in, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));

	uint16_t count = cursor_u16(&in);

	if (count > MAX_SECTIONS || (!count && table_offset))
		return error_new("more than %d sections", MAX_SECTIONS);
	return cursor_check(&in, "ELF header");
}

static struct error *read_headers(struct elf_file *file)
{
	struct error *err = check_header(file->bytes);

	if (err)
		return err;
	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return error_new("damaged ELF header: %s", elf_errmsg(-1));
	read_segments(file);
	read_sections(file);
	read_build_id(file);
	elf_file_release(file);
	return NULL;
}

struct error *elf_file_open(int fd, struct elf_file **ret)
{
	struct mapped_file *mapping;

	return mapped_file_open(fd, &mapping) ?: elf_file_from_mapping(mapping, ret);
}

struct error *elf_file_from_mapping(struct mapped_file *mapping, struct elf_file **ret)
{
	AUTO(elf_file_free) struct elf_file *file = xcalloc(1, sizeof(*file));

	file->mapping = mapping;
	file->bytes = mapped_file_bytes(mapping);

	struct error *err = read_headers(file);
	if (!err)
		*ret = TAKE(file);
	return err;
}

struct error *elf_file_from_memory(struct buffer *image, struct elf_file **ret)
{
	AUTO(elf_file_free) struct elf_file *file = xcalloc(1, sizeof(*file));

	file->image = *image;
	*image = (struct buffer){0};
	file->bytes = buffer_span(&file->image);

	struct error *err = read_headers(file);

	if (!err)
		*ret = TAKE(file);
	return err;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	mapped_file_free(file->mapping);
	buffer_deinit(&file->image);
	buffer_deinit(&file->section_names);
	vec_deinit(&file->sections);
	vec_deinit(&file->segments);
	free(file);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	vec_foreach (section, &file->sections) {
		if (section->bytes.size && !strcmp(section->name, name))
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	vec_foreach (section, &file->sections) {
		if (section->bytes.size && section->header.sh_type == type)
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_linked_section(const struct elf_file *file,
						  const struct elf_section *section)
{
	uint32_t index = section->header.sh_link;

	return index && index < file->sections.count ? &file->sections.items[index] : NULL;
}

struct span elf_file_bytes_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	vec_foreach (segment, &file->segments) {
		if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return clipped(clipped(file->bytes, segment->p_offset, segment->p_filesz),
				       elf_vaddr - segment->p_vaddr, UINT64_MAX);
	}
	return SPAN("");
}
