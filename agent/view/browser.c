#include "agent/view/browser.h"

#include <errno.h>
#include <poll.h>

#include "base/interner.h"
#include "base/subprocess.h"

/* xdg-open exits at once, but a browser that was not running yet stays until it is closed. */
enum { PATIENCE_MS = 1500 };

static bool is_set(const char *variable)
{
	return span_of(getenv(variable)).size;
}

bool browser_is_at_hand(void)
{
	return isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
	       (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"));
}

/* `command` is words with spaces between them. The path replaces a %s, or else comes last. */
static struct error *launch(struct span command, const char *path)
{
	SCOPED(interner_deinit) struct interner words = {0};
	SCOPED(vec_deinit) text_vec argv = {0};
	bool placed = false;

	while (command.size) {
		struct span word = span_cut(&command, ' ');
		const char *slot = memmem(word.data, word.size, "%s", 2);
		SCOPED(buffer_deinit) struct buffer filled = {0};

		if (slot) {
			buffer_printf(&filled, "%.*s%s", (int)(slot - word.data), word.data, path);
			word = span_skip(word, (size_t)(slot + 2 - word.data));
			placed = true;
		}
		buffer_add(&filled, word);
		if (filled.size)
			vec_push(&argv,
				 interner_get(&words, interner_add(&words, buffer_span(&filled)))
					 .data);
	}
	if (!argv.count)
		return error_new("$BROWSER names no program");
	if (!placed)
		vec_push(&argv, path);
	vec_push(&argv, NULL);

	struct account invoker;
	struct subprocess browser;
	struct subprocess_options options = {
		.argv = argv.items,
		.stdio = (const int[]){-1, -1, -1},
		.user = invoker_behind_sudo(&invoker) ? &invoker : NULL,
		.own_group = true,
	};
	struct error *err = subprocess_start(&options, &browser);
	if (err)
		return err;
	if (poll(&(struct pollfd){browser.pidfd, POLLIN}, 1, PATIENCE_MS) <= 0) {
		close(browser.pidfd);
		return NULL;
	}

	int status = subprocess_wait(&browser);
	return status ? error_new("%s exited with status %d", argv.items[0], status) : NULL;
}

struct error *browser_open(const char *path)
{
	/* An absolute path cannot be taken for an option or an address. */
	AUTO(free) char *absolute = realpath(path, NULL);
	struct span commands = span_of(is_set("BROWSER") ? getenv("BROWSER") : "xdg-open");
	struct error *err = NULL;

	if (!absolute)
		return error_system(errno, "cannot open %s", path);
	do {
		error_free(err);
		err = launch(span_cut(&commands, ':'), absolute);
	} while (err && commands.size);
	return error_advise(error_wrap(err, "cannot open %s", path), "set $BROWSER to a browser");
}
