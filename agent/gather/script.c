#include "agent/gather/script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/embed.h"

EMBED(remote_script, "agent/gather/remote.sh")

/* Between single quotes, only the quote itself means anything to a shell. */
static void assign(struct buffer *out, const char *variable, const char *value)
{
	buffer_printf(out, "%s='", variable);
	for (const char *c = value; c && *c; c++)
		buffer_add(out, *c == '\'' ? SPAN("'\\''") : (struct span){c, 1});
	buffer_add(out, SPAN("'\n"));
}

static void assign_number(struct buffer *out, const char *variable, bool is_given, uint64_t value)
{
	buffer_printf(out, "%s=", variable);
	if (is_given)
		buffer_add_u64(out, value);
	buffer_add_char(out, '\n');
}

void script_write(const struct gather_settings *settings, struct buffer *out)
{
	uint64_t duration_ms = (settings->duration_ns + NS_PER_MS - 1) / NS_PER_MS;

	assign(out, "binary", settings->remote_binary);
	assign(out, "name", settings->target.name);
	assign(out, "cgroup", settings->target.cgroup);
	assign(out, "event", settings->event);
	assign(out, "dir", settings->store_dir);
	assign_number(out, "frequency", !settings->period, settings->frequency_hz);
	assign_number(out, "period", settings->period, settings->period);
	assign_number(out, "from", settings->from, settings->from_second);
	assign_number(out, "to", gather_reads_stores(settings), settings->to_second);
	buffer_printf(out, "seconds=%" PRIu64 ".%03" PRIu64 "\n", duration_ms / 1000,
		      duration_ms % 1000);
	buffer_add(out, remote_script());
}
