#include "symbolize/unwind/cfi/cfi_program.h"

#include <dwarf.h>

#include "symbolize/unwind/cfi/cfi_rule.h"

enum {
	PRIMARY_OPCODE = 0xc0, /* three opcodes keep their operand in the other bits */
	MAX_REMEMBERED = 16,   /* compilers nest one deep */

	/* They say when arm64's return address is signed. A walk strips every one. */
	NEGATE_RA_STATE_WITH_PC = 0x2c,
	NEGATE_RA_STATE = 0x2d,
};

struct machine {
	const struct unwind_arch *arch;
	const struct cie *cie;
	struct row_writer *writer;
	struct cursor in;
	uint64_t location, end;
	struct cfi_state state, initial;
	struct cfi_state *remembered; /* room for MAX_REMEMBERED */
	size_t remembered_count;
};

/* COLUMN_COUNT for a register that walks do not follow. */
static enum cfi_column column_of(const struct machine *machine, uint64_t number)
{
	if (number == machine->cie->return_column)
		return COLUMN_RETURN;
	number = machine->arch->register_of_dwarf(number);
	if (number == REGISTER_BX)
		return COLUMN_BX;
	if (number == REGISTER_BP)
		return COLUMN_BP;
	return number == REGISTER_SP ? COLUMN_SP : COLUMN_COUNT;
}

static void set_place(struct machine *machine, uint64_t number, struct cfi_place place)
{
	enum cfi_column column = column_of(machine, number);

	if (column != COLUMN_COUNT)
		machine->state.places[column] = place;
}

static void restore_place(struct machine *machine, uint64_t number)
{
	enum cfi_column column = column_of(machine, number);

	if (column != COLUMN_COUNT)
		machine->state.places[column] = machine->initial.places[column];
}

/* Unsigned, so that a damaged operand wraps around. */
static int64_t scale(const struct machine *machine, uint64_t factored)
{
	return (int64_t)(factored * (uint64_t)machine->cie->data_alignment);
}

static struct cfi_place from_cfa(const struct machine *machine, uint64_t factored)
{
	return (struct cfi_place){PLACE_FROM_CFA, scale(machine, factored)};
}

static void write_row(struct machine *machine)
{
	if (machine->location < machine->end)
		row_writer_add(machine->writer, machine->location,
			       cfi_rule_of_state(machine->arch, &machine->state));
}

static void move_to(struct machine *machine, uint64_t location)
{
	if (location < machine->location) {
		cursor_fail(&machine->in);
		return;
	}
	write_row(machine);
	machine->location = location;
}

static void advance(struct machine *machine, uint64_t delta)
{
	move_to(machine, machine->location + delta * machine->cie->code_alignment);
}

static struct span read_block(struct cursor *in)
{
	return cursor_bytes(in, cursor_uleb(in));
}

/* The instructions whose first operand is a register that the caller had. */
static void run_register_instruction(struct machine *machine, uint8_t opcode)
{
	struct cursor *in = &machine->in;
	uint64_t number = cursor_uleb(in);
	struct cfi_place place = {PLACE_OTHER};

	switch (opcode) {
	case DW_CFA_restore_extended:
		restore_place(machine, number);
		return;
	case DW_CFA_offset_extended:
		place = from_cfa(machine, cursor_uleb(in));
		break;
	case DW_CFA_offset_extended_sf:
		place = from_cfa(machine, (uint64_t)cursor_sleb(in));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		place = from_cfa(machine, -cursor_uleb(in));
		break;
	case DW_CFA_undefined:
		place.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		place.kind = PLACE_UNCHANGED;
		break;
	case DW_CFA_register:
		place = (struct cfi_place){PLACE_REGISTER,
					   machine->arch->register_of_dwarf(cursor_uleb(in))};
		break;
	case DW_CFA_expression:
		place = cfi_place_of_expression(machine->arch, read_block(in));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		/* That the caller's sp is the CFA goes without saying. */
		if (!cursor_uleb(in) && column_of(machine, number) == COLUMN_SP)
			place.kind = PLACE_UNCHANGED;
		break;
	case DW_CFA_val_expression:
		read_block(in);
		break;
	default:
		cursor_fail(in);
	}
	set_place(machine, number, place);
}

static void set_cfa_register(struct machine *machine)
{
	machine->state.cfa_register = machine->arch->register_of_dwarf(cursor_uleb(&machine->in));
	machine->state.cfa_expression.size = 0;
}

static void run_instruction(struct machine *machine)
{
	struct cursor *in = &machine->in;
	struct cfi_state *state = &machine->state;
	uint8_t opcode = cursor_u8(in);
	uint8_t operand = opcode & (uint8_t)~PRIMARY_OPCODE;

	switch (opcode & PRIMARY_OPCODE ? opcode & PRIMARY_OPCODE : opcode) {
	case DW_CFA_nop:
	case NEGATE_RA_STATE:
	case NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_advance_loc:
		advance(machine, operand);
		break;
	case DW_CFA_advance_loc1:
		advance(machine, cursor_u8(in));
		break;
	case DW_CFA_advance_loc2:
		advance(machine, cursor_u16(in));
		break;
	case DW_CFA_advance_loc4:
		advance(machine, cursor_u32(in));
		break;
	case DW_CFA_set_loc:
		move_to(machine, cfi_read_pointer(in, machine->cie->pointer_encoding));
		break;
	case DW_CFA_offset:
		set_place(machine, operand, from_cfa(machine, cursor_uleb(in)));
		break;
	case DW_CFA_restore:
		restore_place(machine, operand);
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(machine);
		state->cfa_offset = (int64_t)cursor_uleb(in);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(machine);
		state->cfa_offset = scale(machine, (uint64_t)cursor_sleb(in));
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(machine);
		break;
	case DW_CFA_def_cfa_offset:
		state->cfa_offset = (int64_t)cursor_uleb(in);
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = scale(machine, (uint64_t)cursor_sleb(in));
		break;
	case DW_CFA_def_cfa_expression:
		state->cfa_expression = read_block(in);
		if (!state->cfa_expression.size)
			cursor_fail(in);
		break;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			cursor_fail(in);
		else
			machine->remembered[machine->remembered_count++] = *state;
		break;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			cursor_fail(in);
		else
			*state = machine->remembered[--machine->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(in);
		break;
	default:
		run_register_instruction(machine, opcode);
	}
}

static bool run_instructions(struct machine *machine, struct cursor instructions)
{
	machine->in = instructions;
	while (cursor_left(&machine->in))
		run_instruction(machine);
	return !machine->in.failed;
}

bool cfi_program_run(const struct unwind_arch *arch, const struct cie *cie, const struct fde *fde,
		     struct row_writer *writer)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	struct machine machine = {
		.arch = arch,
		.cie = cie,
		.writer = writer,
		.location = fde->start,
		.end = fde->end,
		.state.cfa_register = GENERAL_REGISTER_COUNT,
		.state.return_register = arch->register_of_dwarf(cie->return_column),
		.remembered = remembered,
	};

	if (run_instructions(&machine, cie->instructions)) {
		machine.initial = machine.state;
		if (run_instructions(&machine, fde->instructions)) {
			write_row(&machine);
			return true;
		}
	}
	row_writer_add(writer, fde->start, rule_of_kind(RULE_UNUSABLE));
	return false;
}
