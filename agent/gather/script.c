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

/* Zero leaves the variable empty. */
static void assign_number(struct buffer *out, const char *variable, uint64_t value)
{
	buffer_printf(out, "%s=%.0" PRIu64 "\n", variable, value);
}

static uint64_t divide_up(uint64_t value, uint64_t divisor)
{
	return value / divisor + (value % divisor != 0);
}

void script_write(const struct gather_settings *settings, struct buffer *out)
{
	uint64_t duration_ms = divide_up(settings->duration_ns, NS_PER_MS);
	uint64_t from = settings->from_ns / NS_PER_SECOND;

	assign(out, "binary", settings->remote_binary);
	assign(out, "name", settings->target.name);
	assign(out, "cgroup", settings->target.cgroup);
	assign(out, "event", settings->event);
	assign(out, "dir", settings->store_dir);
	assign_number(out, "frequency", settings->frequency_hz);
	assign_number(out, "period", settings->period);
	assign_number(out, "from", settings->from_ns && !from ? 1 : from);
	assign_number(out, "to", divide_up(settings->to_ns, NS_PER_SECOND));
	buffer_printf(out, "seconds=%" PRIu64 ".%03" PRIu64 "\n", duration_ms / 1000,
		      duration_ms % 1000);
	buffer_add(out, remote_script());
}
