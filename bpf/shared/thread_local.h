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
	__u64 modules = read_word(walk, walk->thread_pointer + ARCH_THREAD_VECTOR_AT);
	return read_word(walk, read_word(walk, modules + module_at) + offset);
}

/* As pthread_getspecific() does, for the first 32 keys of a process. */
UNWIND_INLINE __u64 read_thread_specific(struct interpreter_walk *walk, __u64 key)
{
	__u64 self = ARCH_PTHREAD_SELF(walk->thread_pointer);

	if (key >= 32)
		return 0;
	if (walk->layout.has_musl)
		return read_word(walk, read_word(walk, self + ARCH_MUSL_SPECIFICS_AT) + 8 * key);
	return read_word(walk, self + ARCH_GLIBC_SPECIFICS_AT + 16 * key + 8);
}
