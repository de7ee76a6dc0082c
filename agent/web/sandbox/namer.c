#include "agent/web/sandbox/namer.h"

#include "base/utf8.h"
#include "render/pprof.h"
#include "symbolize/late_names.h"

enum { MOST_BUILD_IDS = 1024, MOST_LISTED_MODULES = 5 };

static void add_wanted_build_ids(const struct profile *profile, struct buffer *out)
{
	SCOPED(idmap_deinit) struct idmap seen = {0};
	size_t count = 0;

	for (frame_id id = 0; id < profile_frame_count(profile) && count < MOST_BUILD_IDS; id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (!frame->build_id || !frame_awaits_names(profile, frame) ||
		    (*idmap_slot(&seen, frame->build_id))++)
			continue;
		if (count++)
			buffer_add_char(out, ' ');
		utf8_add_printable(out, profile_string(profile, frame->build_id));
	}
}

static void add_unread_modules(const struct profile *profile, bool with_build_id,
			       struct buffer *out)
{
	SCOPED(idmap_deinit) struct idmap seen = {0};
	size_t count = 0;

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (!frame->module || (bool)frame->build_id != with_build_id ||
		    !frame_awaits_names(profile, frame) ||
		    profile_segment(profile, frame)->level != NAMES_UNREAD ||
		    (*idmap_slot(&seen, frame->module))++ || ++count > MOST_LISTED_MODULES)
			continue;
		if (count > 1)
			buffer_add(out, SPAN(", "));
		utf8_add_printable(out, span_basename(profile_string(profile, frame->module)));
	}
	if (count > MOST_LISTED_MODULES)
		buffer_printf(out, " and %zu more", count - MOST_LISTED_MODULES);
}

void namer_write(struct profile **profile, const struct naming_options *options, bool gzip,
		 FILE *out)
{
	SCOPED(buffer_deinit) struct buffer bytes = {0};
	uintptr_t original = (uintptr_t)*profile; /* a new one is made before this is freed */

	late_names_add_in_place(profile, options);

	const struct profile *named = *profile;
	add_wanted_build_ids(named, &bytes);
	buffer_add_char(&bytes, '\n');
	add_unread_modules(named, true, &bytes);
	buffer_add_char(&bytes, '\n');
	add_unread_modules(named, false, &bytes);
	buffer_add_char(&bytes, '\n');
	if ((uintptr_t)named != original)
		(gzip ? pprof_encode_gzipped : pprof_encode)(&named, 1, &bytes);
	fwrite(bytes.data, 1, bytes.size, out);
}
