#include "symbolize/runtimes/hotspot/tables.h"

#include "base/cleanup.h"

enum table_symbol {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE_NAME,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
};

static const char *const symbol_names[TABLE_SYMBOL_COUNT] = {
	[FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

enum { MOST_ROWS = 4096, LONGEST_NAME = 256 };

bool table_symbols_find(struct binary *binary, struct table_symbols *ret)
{
	for (size_t i = 0; i < TABLE_SYMBOL_COUNT; i++) {
		struct binary_symbol symbol;

		if (!binary_find_symbol(binary, symbol_names[i], &symbol))
			return false;
		ret->vaddrs[i] = symbol.elf_vaddr;
	}
	return true;
}

/* Appends the string that the pointer at `address` points to. */
static bool append_name(struct target_memory *memory, uint64_t address, struct buffer *out)
{
	uint64_t name = target_memory_number(memory, address, 8);

	return name && target_memory_append_string(memory, name, LONGEST_NAME, out);
}

static void add_row(struct vm_tables *tables, struct buffer *key, uint64_t value)
{
	if (interner_add(&tables->keys, buffer_span(key)) == tables->values.count)
		vec_push(&tables->values, value);
	key->size = 0;
}

void vm_tables_read(struct vm_tables *tables, struct target_memory *memory,
		    const struct table_symbols *symbols, uint64_t load_bias)
{
	SCOPED(buffer_deinit) struct buffer key = {0};
	uint64_t of[TABLE_SYMBOL_COUNT];

	for (size_t i = 0; i < TABLE_SYMBOL_COUNT; i++)
		of[i] = target_memory_number(memory, load_bias + symbols->vaddrs[i], 8);

	uint64_t row = of[TYPES];
	for (size_t i = 0; i < MOST_ROWS && append_name(memory, row + of[TYPE_NAME], &key); i++) {
		add_row(tables, &key, target_memory_number(memory, row + of[TYPE_SIZE], 8));
		row += of[TYPE_STRIDE];
	}
	row = of[FIELDS];
	for (size_t i = 0; i < MOST_ROWS && append_name(memory, row + of[FIELD_TYPE_NAME], &key);
	     i++) {
		bool is_static = target_memory_number(memory, row + of[FIELD_IS_STATIC], 4);
		uint64_t column = of[is_static ? FIELD_ADDRESS : FIELD_OFFSET];

		buffer_add(&key, SPAN("::"));
		if (!append_name(memory, row + of[FIELD_NAME], &key))
			break;
		add_row(tables, &key, target_memory_number(memory, row + column, 8));
		row += of[FIELD_STRIDE];
	}
}

void vm_tables_deinit(struct vm_tables *tables)
{
	interner_deinit(&tables->keys);
	vec_deinit(&tables->values);
}

static const uint64_t *find(const struct vm_tables *tables, const char *keys)
{
	uint32_t number;

	for (struct span rest = span_of(keys); rest.size;)
		if (interner_find(&tables->keys, span_cut(&rest, '|'), &number))
			return &tables->values.items[number];
	return NULL;
}

bool vm_tables_has(const struct vm_tables *tables, const char *keys)
{
	return find(tables, keys);
}

uint64_t vm_tables_get(const struct vm_tables *tables, const char *keys)
{
	const uint64_t *value = find(tables, keys);

	return value ? *value : 0;
}

uint64_t vm_tables_need(struct vm_tables *tables, const char *keys)
{
	if (!find(tables, keys) && !tables->missing)
		tables->missing = keys;
	return vm_tables_get(tables, keys);
}

uint16_t vm_tables_need_offset(struct vm_tables *tables, const char *keys)
{
	uint64_t value = vm_tables_need(tables, keys);

	if (value > UINT16_MAX && !tables->missing)
		tables->missing = keys;
	return (uint16_t)value;
}

bool vm_flag_is_set(const struct vm_tables *tables, struct target_memory *memory, const char *name)
{
	SCOPED(buffer_deinit) struct buffer found = {0};
	uint64_t flag = target_memory_number(
		memory, vm_tables_get(tables, "JVMFlag::flags|Flag::flags"), 8);
	uint64_t count = target_memory_number(
		memory, vm_tables_get(tables, "JVMFlag::numFlags|Flag::numFlags"), 8);
	uint64_t size = vm_tables_get(tables, "JVMFlag|Flag");
	uint64_t name_at = vm_tables_get(tables, "JVMFlag::_name|Flag::_name");
	uint64_t value_at = vm_tables_get(tables, "JVMFlag::_addr|Flag::_addr");

	for (size_t i = 0; i < count && i < MOST_ROWS; i++, flag += size) {
		found.size = 0;
		if (append_name(memory, flag + name_at, &found) &&
		    span_equal(buffer_span(&found), span_of(name)))
			return target_memory_number(
				memory, target_memory_number(memory, flag + value_at, 8), 1);
	}
	return false;
}
