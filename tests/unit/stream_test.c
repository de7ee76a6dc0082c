#include "base/stream.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/buffer.h"
#include "tests/unit/unit.h"

struct trickle {
	struct span rest;
	uint64_t seed;
	int failure; /* an errno value to end with, or 0 */
};

static ssize_t read_trickle(void *context, char *to, size_t room)
{
	struct trickle *trickle = context;
	size_t size = 1 + random_below(&trickle->seed, 7);

	if (!trickle->rest.size && trickle->failure) {
		errno = trickle->failure;
		return -1;
	}
	if (size > trickle->rest.size)
		size = trickle->rest.size;
	memcpy(to, trickle->rest.data, size);
	trickle->rest = span_skip(trickle->rest, size);
	return (ssize_t)size;
}

static void assert_gives(struct span stored, struct span expected)
{
	struct trickle trickle = {stored, 1};
	AUTO(stream_free) struct stream *in = stream_from_source(read_trickle, &trickle);

	assert_true(span_equal(stream_peek(in, SIZE_MAX), expected));
	assert_ok(stream_check(in));
	assert_false(stream_is_cut_short(in));
}

static struct buffer random_text(size_t size)
{
	struct buffer text = {0};
	uint64_t seed = size;

	while (text.size < size)
		buffer_printf(&text, "main;f%zu 1\n", random_below(&seed, 100000));
	return text;
}

static void add_zstd(struct buffer *out, struct span bytes)
{
	size_t room = ZSTD_compressBound(bytes.size);

	out->size += ZSTD_compress(buffer_reserve(out, room), room, bytes.data, bytes.size, 1);
}

static void add_xz(struct buffer *out, struct span bytes)
{
	size_t room = lzma_stream_buffer_bound(bytes.size);
	size_t size = 0;

	assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL,
						 (const uint8_t *)bytes.data, bytes.size,
						 (uint8_t *)buffer_reserve(out, room), &size, room),
			 LZMA_OK);
	out->size += size;
}

static void lines_lose_their_ends_and_are_numbered(void **state)
{
	AUTO(stream_free)
	struct stream *in = stream_from_memory(SPAN("\xef\xbb\xbfone\r\n\nthree"));
	struct span line;

	assert_true(stream_line(in, &line));
	assert_true(span_equal(line, SPAN("one")));
	assert_int_equal(stream_offset(in), 5);
	assert_true(stream_line(in, &line));
	assert_true(span_equal(line, SPAN("")));
	assert_false(stream_line_is_unfinished(in));
	assert_true(stream_line(in, &line));
	assert_true(span_equal(line, SPAN("three")));
	assert_true(stream_line_is_unfinished(in));
	assert_int_equal(stream_line_number(in), 3);
	assert_false(stream_line(in, &line));
}

static void text_encodings_are_undone(void **state)
{
	assert_gives(SPAN("\xff\xfe\xe9\0\x3d\xd8\x25\xdd\n\0"), SPAN("é🔥\n"));
	assert_gives(SPAN("\xfe\xff\0\xe9\xd8\x3d\xdd\x25"), SPAN("é🔥"));
	assert_gives(SPAN("\xff\xfe\x3d\xd8x\0"), SPAN("\uFFFDx"));
	assert_gives(SPAN("\xff\xfe\x25\xddx\0\x3d\xd8\x3d\xd8\x25\xdd"), SPAN("\uFFFDx\uFFFD🔥"));
	assert_gives(SPAN("\xff\xfex\0\x3d\xd8\x25"), SPAN("x"));
	assert_gives(SPAN("a\0 \0z\0"), SPAN("a z"));
	assert_gives(SPAN("a 1\rb 2\r"), SPAN("a 1\nb 2\n"));
}

static void binary_formats_come_through_unchanged(void **state)
{
	const struct span heads[] = {
		SPAN("PERFILE2h\0\0\0\0\0\0\0\r\0"), SPAN("\x0a\x04\x08\x01\x10\x02\r\x12\0"),
		SPAN("\x32\0\x32\x03x\ry\x32\x01z"), SPAN("PK\3\4\r\0\0\0"),
		SPAN("a\0\0\0\0\0\0\0\r\0\0\0"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(heads); i++)
		assert_gives(heads[i], heads[i]);
}

static void joined_and_twice_compressed_files_are_undone(void **state)
{
	SCOPED(buffer_deinit) struct buffer text = random_text(300000);
	SCOPED(buffer_deinit) struct buffer inner = {0};
	SCOPED(buffer_deinit) struct buffer outer = {0};

	add_xz(&inner, span_slice(buffer_span(&text), 0, 1000));
	add_xz(&inner, span_skip(buffer_span(&text), 1000));
	add_zstd(&outer, span_slice(buffer_span(&inner), 0, 3));
	add_zstd(&outer, span_skip(buffer_span(&inner), 3));
	assert_gives(buffer_span(&inner), buffer_span(&text));
	assert_gives(buffer_span(&outer), buffer_span(&text));
}

static void any_prefix_of_compressed_data_gives_a_prefix(void **state)
{
	SCOPED(buffer_deinit) struct buffer text = random_text(1000);
	SCOPED(buffer_deinit) struct buffer stored = {0};

	add_xz(&stored, buffer_span(&text));
	for (size_t size = 6; size < stored.size; size++) {
		AUTO(stream_free)
		struct stream *in = stream_from_memory((struct span){stored.data, size});

		assert_true(span_starts_with(buffer_span(&text), stream_peek(in, SIZE_MAX)));
		assert_true(stream_is_cut_short(in));
		assert_ok(stream_check(in));
	}
}

static void peeks_and_skips_agree_with_the_bytes(void **state)
{
	SCOPED(buffer_deinit) struct buffer text = random_text(100000);
	struct trickle trickle = {buffer_span(&text), 2};
	AUTO(stream_free) struct stream *in = stream_from_source(read_trickle, &trickle);
	struct span rest = buffer_span(&text);

	for (uint64_t seed = 3; rest.size > 1000;) {
		size_t wanted = random_below(&seed, 1000);
		size_t skipped = random_below(&seed, 1000);
		struct span got = stream_peek(in, wanted);

		assert_true(got.size >= wanted && span_starts_with(rest, got));
		assert_true(stream_skip(in, skipped));
		rest = span_skip(rest, skipped);
		assert_int_equal(stream_offset(in), text.size - rest.size);
	}
	assert_false(stream_skip(in, rest.size + 1));
}

static void a_failed_read_waits_in_the_check(void **state)
{
	struct trickle trickle = {SPAN("some"), 1, EIO};
	AUTO(stream_free) struct stream *in = stream_from_source(read_trickle, &trickle);
	struct span line;

	assert_false(stream_line(in, &line));
	assert_fails(stream_check(in), "Input/output error");
}

static bool has_plain_fd(struct span content)
{
	AUTO(close) int fd = memfd_create("stream", 0);

	assert_int_equal(pwrite(fd, content.data, content.size, 0), content.size);

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	stream_peek(in, 1);
	return stream_plain_fd(in) == fd;
}

static void only_an_unchanged_file_has_a_plain_descriptor(void **state)
{
	assert_true(has_plain_fd(SPAN("PERFILE2")));
	assert_false(has_plain_fd(SPAN("\xef\xbb\xbfmain 1")));
	assert_false(has_plain_fd(SPAN("\x1f\x8b\x08")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_lose_their_ends_and_are_numbered),
		cmocka_unit_test(text_encodings_are_undone),
		cmocka_unit_test(binary_formats_come_through_unchanged),
		cmocka_unit_test(joined_and_twice_compressed_files_are_undone),
		cmocka_unit_test(any_prefix_of_compressed_data_gives_a_prefix),
		cmocka_unit_test(peeks_and_skips_agree_with_the_bytes),
		cmocka_unit_test(a_failed_read_waits_in_the_check),
		cmocka_unit_test(only_an_unchanged_file_has_a_plain_descriptor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
