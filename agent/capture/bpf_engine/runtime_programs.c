#include "agent/capture/bpf_engine/runtime_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <hotspot.skel.h>
#include <perl.skel.h>
#include <php.skel.h>
#include <ruby.skel.h>
#include <v8.skel.h>

#include "base/log.h"
#include "base/thread.h"

/* Each gives the bytes of bpf/NAME.bpf.c, compiled. */
static const void *(*const objects[COPY_COUNT])(size_t *size) = {
	[RUNTIME_NONE] = NULL,
	[RUNTIME_HOTSPOT] = hotspot_bpf__elf_bytes,
	[RUNTIME_V8] = v8_bpf__elf_bytes,
	[INTERPRETER_COPY(INTERPRETER_RUBY)] = ruby_bpf__elf_bytes,
	[INTERPRETER_COPY(INTERPRETER_PHP)] = php_bpf__elf_bytes,
	[INTERPRETER_COPY(INTERPRETER_PERL)] = perl_bpf__elf_bytes,
};

/* The sampler's map of that name, or for .bss and .rodata, of that section. */
static const struct bpf_map *find_shared(const struct bpf_object *sampler,
					 const struct bpf_map *map)
{
	const char *name = bpf_map__name(map);

	return bpf_object__find_map_by_name(
		sampler, bpf_map__is_internal(map) ? strchrnul(name, '.') : name);
}

/* Returns a negative errno value, as libbpf does. */
static int share_maps(struct runtime_programs *programs, struct bpf_object *copy,
		      const struct sampler *sampler)
{
	int status = 0;

	for (struct bpf_map *map = NULL; !status && (map = bpf_object__next_map(copy, map));) {
		const struct bpf_map *shared = find_shared(sampler->object, map);

		if (!strcmp(bpf_map__name(map), "runtime_states")) {
			status = bpf_map__set_max_entries(map, sampler->slot_count);
			programs->map_bytes +=
				(uint64_t)sampler->slot_count * bpf_map__value_size(map);
		} else if (shared && bpf_map__value_size(shared) == bpf_map__value_size(map)) {
			status = bpf_map__reuse_fd(map, bpf_map__fd(shared));
		} else {
			status = -EINVAL; /* it has global variables or constants of its own */
		}
	}
	return status;
}

static int load_copy(struct runtime_programs *programs, struct bpf_object *copy,
		     const struct sampler *sampler, uint32_t runtime)
{
	struct bpf_program *entry;
	int status = share_maps(programs, copy, sampler);

	bpf_object__for_each_program(entry, copy)
	{
		bpf_program__set_autoload(entry,
					  bpf_program__autoload(bpf_object__find_program_by_name(
						  sampler->object, bpf_program__name(entry))));
	}
	status = status ?: bpf_object__load(copy);
	for (entry = NULL; !status && (entry = bpf_object__next_program(copy, entry));) {
		AUTO(free) char *array = xasprintf("%s_copies", bpf_program__name(entry));
		int fd = bpf_program__fd(entry);

		if (fd >= 0)
			status = bpf_map_update_elem(
				bpf_object__find_map_fd_by_name(sampler->object, array), &runtime,
				&fd, BPF_ANY);
	}
	return status;
}

static void *load(void *pointer)
{
	struct runtime_program *program = pointer;
	uint32_t runtime = (uint32_t)(program - program->programs->of);
	size_t size;
	const void *bytes = objects[runtime](&size);
	struct bpf_object *copy = program->object = bpf_object__open_mem(bytes, size, NULL);
	int status = copy ? load_copy(program->programs, copy, program->sampler, runtime) : -errno;

	if (status)
		log_warning_for(error_advise(
			error_system(
				-status,
				"cannot load the BPF program for a runtime, so its stacks are copied"),
			"set FLAMEAGENT_DEBUG=1 to see why"));
	*program->sampler->has_runtime_programs = true;
	return NULL;
}

void runtime_programs_load(struct runtime_programs *programs, const struct sampler *sampler,
			   uint32_t runtime)
{
	struct runtime_program *program = &programs->of[runtime];

	if (!objects[runtime] || program->programs)
		return;
	*program = (struct runtime_program){programs, sampler};
	program->has_loader = !thread_start(&program->loader, load, program);
	if (!program->has_loader)
		load(program);
}

void runtime_programs_await(struct runtime_programs *programs)
{
	for (struct runtime_program *each = programs->of; each < programs->of + COPY_COUNT;
	     each++) {
		if (each->has_loader)
			pthread_join(each->loader, NULL);
		each->has_loader = false;
	}
}

void runtime_programs_deinit(struct runtime_programs *programs)
{
	runtime_programs_await(programs);
	for (size_t i = 0; i < COPY_COUNT; i++)
		bpf_object__close(programs->of[i].object);
}
