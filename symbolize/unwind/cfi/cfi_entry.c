#include "symbolize/unwind/cfi/cfi_entry.h"

#include <dwarf.h>

enum {
	POINTER_FORMAT = 0x0f,
	POINTER_BASE = 0x70,

	/* Real ones take under 40 bytes. Each FDE reads its CIE anew, so the size must be bound. */
	MAX_CIE_SIZE = 256,
};

struct entry {
	struct cursor body;
	bool is_terminator, is_cie;
	uint64_t cie_offset;
};

static uint64_t read_number(struct cursor *in, uint8_t encoding)
{
	switch (encoding & POINTER_FORMAT) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(in);
	case DW_EH_PE_uleb128:
		return cursor_uleb(in);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cursor *in, uint8_t encoding)
{
	uint64_t here = in->origin + in->at;
	uint64_t value = read_number(in, encoding);

	if ((encoding & POINTER_BASE) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & POINTER_BASE)
		cursor_fail(in);
	return value;
}

/* Reads the entry at `*offset` and moves past it; to the end, if its length is wrong. */
static struct entry read_entry(const struct cfi_section *section, size_t *offset)
{
	struct cursor in = cursor_over(section->bytes);

	in.origin = section->elf_vaddr;
	cursor_seek(&in, *offset);

	uint64_t length = cursor_u32(&in);
	bool is_wide = length == UINT32_MAX;
	if (is_wide)
		length = cursor_u64(&in);

	size_t id_offset = in.at;
	struct entry entry = {.body = cursor_part(&in, length)};
	*offset = in.at;
	if (!length) {
		entry.is_terminator = true;
		return entry;
	}

	bool has_wide_id = is_wide && section->is_debug_frame;
	uint64_t id = has_wide_id ? cursor_u64(&entry.body) : cursor_u32(&entry.body);
	if (section->is_debug_frame) {
		entry.is_cie = id == (has_wide_id ? UINT64_MAX : UINT32_MAX);
		entry.cie_offset = id;
	} else {
		entry.is_cie = id == 0;
		entry.cie_offset = id_offset - id;
	}
	return entry;
}

static bool read_augmentation(struct cursor *in, struct span letters, struct cie *cie)
{
	if (!span_drop_prefix(&letters, SPAN("z")))
		return !letters.size;

	struct cursor data = cursor_part(in, cursor_uleb(in));
	cie->has_augmentation_data = true;
	for (size_t i = 0; i < letters.size; i++) {
		if (letters.data[i] == 'R')
			cie->pointer_encoding = cursor_u8(&data);
		else if (letters.data[i] == 'P')
			read_number(&data, cursor_u8(&data));
		else if (letters.data[i] == 'L')
			cursor_u8(&data);
		else if (!strchr("SBG",
				 letters.data[i])) /* a signal frame; arm64's key B, and tags */
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, size_t offset, struct cie *ret)
{
	*ret = (struct cie){.offset = offset};

	struct entry entry = read_entry(section, &offset);
	struct cursor *in = &entry.body;
	if (!entry.is_cie || in->size > MAX_CIE_SIZE)
		return false;

	uint8_t version = cursor_u8(in);
	if (version != 1 && version != 3 && version != 4)
		return false;

	struct span augmentation = cursor_string(in);
	if (version == 4) {
		uint8_t address_size = cursor_u8(in);
		uint8_t segment_size = cursor_u8(in);

		if (address_size != sizeof(uint64_t) || segment_size)
			return false;
	}
	ret->code_alignment = cursor_uleb(in);
	ret->data_alignment = cursor_sleb(in);
	ret->return_column = version == 1 ? cursor_u8(in) : cursor_uleb(in);
	if (!read_augmentation(in, augmentation, ret))
		return false;
	ret->instructions = *in;
	return !in->failed;
}

static bool read_fde(struct cfi_reader *reader, struct entry *entry, struct fde *ret)
{
	struct cursor *in = &entry->body;

	if (!reader->has_cie || reader->cie.offset != entry->cie_offset)
		reader->has_cie = read_cie(reader->section, entry->cie_offset, &reader->cie);
	if (!reader->has_cie)
		return false;

	ret->start = cfi_read_pointer(in, reader->cie.pointer_encoding);
	ret->end = ret->start + read_number(in, reader->cie.pointer_encoding);
	if (reader->cie.has_augmentation_data)
		cursor_skip(in, cursor_uleb(in));
	ret->instructions = *in;
	return !in->failed;
}

enum cfi_found cfi_next_fde(struct cfi_reader *reader, struct fde *ret)
{
	const struct cfi_section *section = reader->section;

	while (reader->next_offset < section->bytes.size) {
		ret->offset = reader->next_offset;

		struct entry entry = read_entry(section, &reader->next_offset);
		if (entry.body.failed)
			return CFI_DAMAGE;
		if (entry.is_terminator && section->is_open_ended)
			break;
		if (!entry.is_terminator && !entry.is_cie)
			return read_fde(reader, &entry, ret) ? CFI_FDE : CFI_DAMAGE;
	}
	return CFI_END;
}
