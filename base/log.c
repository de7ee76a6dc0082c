#include "base/log.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include "base/locked.h"
#include "base/utf8.h"

#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 24, USUAL_COLUMNS = 80 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_quiet;
static bool progress_is_shown;
static struct buffer *copies;

static void write_text(struct span text, bool is_progress)
{
	LOCKED(&lock);
	if (progress_is_shown)
		fputs(ERASE_LINE, stderr);
	progress_is_shown = is_progress;
	fwrite(text.data, 1, text.size, stderr);
	if (copies && !is_progress)
		buffer_add(copies, text);
}

static void write_line(const char *prefix, const char *text)
{
	SCOPED(buffer_deinit) struct buffer line = {0};

	buffer_printf(&line, "flameagent: %s", prefix);
	utf8_add_printable(&line, span_of(text));
	buffer_add_char(&line, '\n');
	write_text(buffer_span(&line), false);
}

void log_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

void log_copy_to(struct buffer *buffer)
{
	LOCKED(&lock);
	copies = buffer;
}

void log_error(struct error *err)
{
	write_line("", err->text);
	error_free(err);
}

void log_warning(const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	write_line("warning: ", text);
}

void log_warning_for(struct error *err)
{
	if (err)
		log_warning("%s", err->text);
	error_free(err);
}

void log_note(const char *format, ...)
{
	if (is_quiet)
		return;

	AUTO(free) char *text = FORMATTED(format);
	write_line("", text);
}

bool log_shows_progress(void)
{
	if (is_quiet || !isatty(STDERR_FILENO))
		return false;

	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground < 0 || foreground == getpgrp();
}

static size_t terminal_columns(void)
{
	struct winsize window = {0};

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	return window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

void log_progress(const char *format, ...)
{
	if (!log_shows_progress())
		return;

	AUTO(free) char *text = FORMATTED(format);
	SCOPED(buffer_deinit) struct buffer line = {0};
	utf8_add_printable(&line, span_of(text));

	/* A line that wraps could not be erased. */
	struct span rest = buffer_span(&line);
	for (size_t room = terminal_columns() - 1; room && rest.size; room--)
		utf8_next(&rest);
	line.size -= rest.size;
	write_text(buffer_span(&line), true);
}

void log_progress_bar(const char *label, uint64_t done, uint64_t total)
{
	double share = done < total ? (double)done / (double)total : 1;
	char bar[BAR_WIDTH + 1] = {0};

	memset(bar, '=', (size_t)(share * BAR_WIDTH));
	log_progress("[%-*s] %3.0f%% %s", BAR_WIDTH, bar, share * 100, label);
}

void log_progress_end(void)
{
	write_text(SPAN(""), false);
}
