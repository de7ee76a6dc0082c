/* Reads a thread's own variables, as glibc and musl keep them. */
#pragma once

#include "bpf/shared/interpreter_walk.h"

/* How a binary reaches one. The terms are those of "ELF Handling For Thread-Local Storage". */
struct thread_local_place {
	enum { TLS_LOCAL_EXEC = 1, TLS_GENERAL_DYNAMIC, TLS_DESCRIPTOR } model;
	__s32 at; /* from the thread pointer; for the last two, where two words of the GOT are */
};

UNWIND_INLINE __u64 read_thread_local(struct interpreter_walk *walk,
				      struct thread_local_place place)
{
	__u64 slots = walk->layout.load_bias + (__u32)place.at;

	if (place.model == TLS_LOCAL_EXEC)
		return read_word(walk, walk->thread_pointer + (__u64)(__s64)place.at);

	__u64 offset = read_word(walk, slots + 8);
	if (place.model == TLS_DESCRIPTOR)
		return read_word(walk, walk->thread_pointer + offset);

	__u64 module_at = read_word(walk, slots) * (walk->layout.has_musl ? 8 : 16);
	__s64 vector_at = walk->layout.has_musl ? ARCH_MUSL_VECTOR_AT : ARCH_GLIBC_VECTOR_AT;
	__u64 modules = read_word(walk, walk->thread_pointer + (__u64)vector_at);
	return read_word(walk, read_word(walk, modules + module_at) + offset);
}

/* Whether a pthread_t is the current thread's. */
UNWIND_INLINE bool is_own_thread(const struct interpreter_walk *walk, __u64 descriptor)
{
	return descriptor && walk->thread_pointer - descriptor <= ARCH_GLIBC_DESCRIPTOR_REACH;
}

enum { GLIBC_SPECIFICS_SIZE = 32 * 16, GLIBC_DESCRIPTOR_SIZES = 18 };

/* Where glibc keeps the values of a thread's first keys. The word behind them points at them. */
UNWIND_INLINE __u64 find_glibc_specifics(struct interpreter_walk *walk)
{
	__u64 at = walk->thread_pointer - ARCH_GLIBC_DESCRIPTOR_REACH + ARCH_GLIBC_SPECIFICS_AT;

	if (!NATIVE_ARM64)
		return at;
	read_memory(walk, at + GLIBC_SPECIFICS_SIZE, GLIBC_DESCRIPTOR_SIZES * 16, walk->object);
	for (__u64 i = 0; i < GLIBC_DESCRIPTOR_SIZES; i++)
		if (walk->object[2 * i] == at + 16 * i)
			return at + 16 * i;
	return 0;
}

/* As pthread_getspecific() does, for the first 32 keys of a process. */
UNWIND_INLINE __u64 read_thread_specific(struct interpreter_walk *walk, __u64 key)
{
	__u64 musl_at = walk->thread_pointer - ARCH_MUSL_DESCRIPTOR_REACH + ARCH_MUSL_SPECIFICS_AT;

	if (key >= 32)
		return 0;
	if (walk->layout.has_musl)
		return read_word(walk, read_word(walk, musl_at) + 8 * key);
	return read_word(walk, find_glibc_specifics(walk) + 16 * key + 8);
}
