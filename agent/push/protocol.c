#include "agent/push/protocol.h"

#include "agent/push/base64.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "base/protobuf.h"

/* From Pyroscope's api/push/v1/push.proto and api/types/v1/types.proto. */
enum {
	REQUEST_SERIES = 1,
	SERIES_LABELS = 1,
	SERIES_SAMPLES = 2,
	PAIR_NAME = 1,
	PAIR_VALUE = 2,
	SAMPLE_RAW_PROFILE = 1,
};

enum { MIB = 1024 * 1024 };

static void encode_pyroscope(const series_label_vec *labels, struct span pprof, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer series = {0};
	SCOPED(buffer_deinit) struct buffer inner = {0};

	vec_foreach (label, labels) {
		protobuf_add_bytes(&inner, PAIR_NAME, label->name);
		protobuf_add_bytes(&inner, PAIR_VALUE, label->value);
		protobuf_add_bytes(&series, SERIES_LABELS, buffer_span(&inner));
		inner.size = 0;
	}
	protobuf_add_bytes(&inner, SAMPLE_RAW_PROFILE, pprof);
	protobuf_add_bytes(&series, SERIES_SAMPLES, buffer_span(&inner));
	protobuf_add_bytes(out, REQUEST_SERIES, buffer_span(&series));
}

/* Parca's WriteRawRequest, in protobuf's JSON mapping. */
static void encode_parca(const series_label_vec *labels, struct span pprof, struct buffer *out)
{
	buffer_add(out, SPAN("{\"series\":[{\"labels\":{\"labels\":["));
	vec_foreach (label, labels) {
		buffer_printf(out, "%s{\"name\":", label == labels->items ? "" : ",");
		json_add_string(out, label->name);
		buffer_add(out, SPAN(",\"value\":"));
		json_add_string(out, label->value);
		buffer_add_char(out, '}');
	}
	buffer_add(out, SPAN("]},\"samples\":[{\"rawProfile\":\""));
	base64_add(out, pprof);
	buffer_add(out, SPAN("\"}]}]}"));
}

static const struct protocol pyroscope = {
	.route = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	/* Half of its 2 MB burst: a profile that needed all of it would starve among others. */
	.limits = {.depth = 1000, .samples = 16000, .bytes = MIB},
	.max_age_ns = 3600 * NS_PER_SECOND,
	.encode = encode_pyroscope,
};

static const struct protocol parca = {
	.route = "/api/profiles/writeraw",
	.content_type = "application/json",
	/* It takes 64 MiB, but a request must also fit our timeout on a slow link. */
	.limits = {.depth = UINT32_MAX, .samples = SIZE_MAX, .bytes = (size_t)4 * MIB},
	.encode = encode_parca,
};

const struct protocol *protocol_of(enum push_format format)
{
	return format == PUSH_PARCA ? &parca : &pyroscope;
}
