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

static void put_label_set(struct json_writer *json, const series_label_vec *labels)
{
	json_open(json, "labels", '{');
	json_open(json, "labels", '[');
	vec_foreach (label, labels) {
		json_open(json, NULL, '{');
		json_put_span(json, "name", label->name);
		json_put_span(json, "value", label->value);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_samples(struct json_writer *json, struct span pprof)
{
	json_open(json, "samples", '[');
	json_open(json, NULL, '{');
	json_open(json, "rawProfile", '"');
	base64_add(json->out, pprof);
	json_close(json, '"');
	json_close(json, '}');
	json_close(json, ']');
}

/* Parca's WriteRawRequest, in protobuf's JSON mapping. */
static void encode_parca(const series_label_vec *labels, struct span pprof, struct buffer *out)
{
	struct json_writer json = {out};

	json_open(&json, NULL, '{');
	json_open(&json, "series", '[');
	json_open(&json, NULL, '{');
	put_label_set(&json, labels);
	put_samples(&json, pprof);
	json_close(&json, '}');
	json_close(&json, ']');
	json_close(&json, '}');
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
