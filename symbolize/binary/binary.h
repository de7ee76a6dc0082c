/*
 * An ELF executable or library, with whatever debug files belong to it. Opening reads only the
 * headers; symbols and DWARF load when first asked for. One thread at a time.
 *
 * Its path, build id, serial and headers are in memory. All else reads the file, so a thread that
 * must not hang asks for it in a job.
 */
#pragma once

#include "base/error.h"
#include "symbolize/naming.h"
#include "symbolize/target/job.h"

struct binary_source {
	int fd;		  /* the binary takes it over, also when opening fails */
	const char *path; /* as the target knows it: for debuglink and for messages */
	int root_fd; /* the target's root, searched for debug files before ours; or -1. Borrowed. */
};

struct binary_section {
	struct span bytes; /* decompressed; they last as long as the binary */
	uint64_t elf_vaddr;
};

struct binary_symbol {
	uint64_t elf_vaddr, size;
};

struct binary;
struct Elf;
struct elf_file;
struct mapped_file;
struct pin;

struct error *binary_open(struct binary_source source, const struct naming_options *options,
			  struct binary **ret);

/* The same for a running process's file. Takes `mapping` over, and a reference of its own to
 * `root`. */
struct error *binary_open_mapped(struct mapped_file *mapping, const char *path, struct pin *root,
				 uint64_t device, const struct naming_options *options,
				 struct binary **ret);

/* The running kernel's 64-bit vdso. */
struct error *binary_open_vdso(const struct naming_options *options, struct binary **ret);

/* Drops a reference. Jobs hold their own. */
void binary_free(struct binary *binary);
DEFINE_AUTO(struct binary, binary_free)

/* Opens a struct of the caller's. Its `deinit` must call binary_job_deinit(). */
struct binary_job {
	struct job job;
	struct binary *binary;
};

/* As job_call(), with the binary to itself. Sets all of `job` but `run` and `deinit`. */
bool binary_call(struct binary *binary, struct binary_job *job);
void binary_job_deinit(struct job *job);

/* Reads a binary, and nothing else. Returns something of its own making. */
typedef void *binary_examiner(struct binary *binary);

/* Runs `examine` as a job. False if there is no answer; `discard`, if any, frees a late one. */
bool binary_examine(struct binary *binary, binary_examiner *examine, void (*discard)(void *answer),
		    void **ret);

/* What a higher layer has worked out from it, and is freed with it. Only jobs may touch it. */
struct binary_attachment {
	void *content;
	void (*free)(void *content);
};

struct binary_attachment *binary_attachment(struct binary *binary);

/* A hash of what its names come from, as the file is now. Writing over the file changes it. */
uint64_t binary_fingerprint(const struct binary *binary);

/* A hash of what its unwind rules come from. With the fingerprint, it tells a copy of a file. */
uint64_t binary_content_hash(const struct binary *binary);

/* The same in every run while the file is unchanged, and no other file's. 0 until it is set. */
uint64_t binary_identity(const struct binary *binary);
void binary_set_identity(struct binary *binary, uint64_t identity);

const char *binary_path(const struct binary *binary);

/* Raw bytes; empty when it has none. */
struct span binary_build_id(const struct binary *binary);

/* No two binaries of one run have the same, so it can key a cache that outlives them. */
uint64_t binary_serial(const struct binary *binary);

/* The binary itself, never its debug file. */
struct Elf *binary_elf(struct binary *binary);
const struct elf_file *binary_file(const struct binary *binary);

/* Through the executable PT_LOAD that holds `file_offset`. */
bool binary_vaddr_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *ret_vaddr);

/* The pages of the code that holds `elf_vaddr`, given that it lies at `file_offset`. Sets no level.
 */
bool binary_find_segment(const struct binary *binary, uint64_t elf_vaddr, uint64_t file_offset,
			 struct segment *ret);

/*
 * Both of the above. A debug file has lost its code's place in the file, but linkers lay a file's
 * first segments out in order, from which that follows. An offset with FROM_LOAD_BASE is none, but
 * a place in memory.
 */
bool binary_locate_offset(const struct binary *binary, uint64_t file_offset, uint64_t *ret_vaddr,
			  struct segment *ret);

/* From the binary, or for a .debug_* section that it lacks, from its debug file. */
bool binary_find_section(struct binary *binary, const char *name, struct binary_section *ret);

/*
 * After reading a large section, or naming a batch of addresses: gives back the pages that this
 * took, and keeps only indexes. The bytes of sections stay valid.
 */
void binary_release_pages(struct binary *binary);

/*
 * A function or object by its raw name, in the binary's own .symtab, .dynsym or .gopclntab. A
 * scan: it builds no index and opens no debug file.
 */
bool binary_find_symbol(struct binary *binary, const char *name, struct binary_symbol *ret);

/*
 * Replaces the content of `ret` with the frames at an address: the function, then those inlined
 * into it. None if it has no name.
 */
void binary_name_address(struct binary *binary, uint64_t elf_vaddr, named_frame_vec *ret);

/* Says that an address of this binary will be named later, so that debuginfod can start now. */
void binary_expect_naming(struct binary *binary);

/* Frees the symbols and DWARF. They load again for an address that was not named before. */
void binary_drop_names(struct binary *binary);

/* Roughly what binary_drop_names() would free. */
size_t binary_names_size(const struct binary *binary);

/* The best of its sources of names. It looks for debug files, and waits for debuginfod. */
enum name_level binary_name_level(struct binary *binary);

/* For `doctor`: the like of "DWARF (/usr/lib/debug/...)" or ".dynsym only". The caller frees it. */
char *binary_describe_names(struct binary *binary, bool *ret_is_stripped);
