#include "agent/explore/terminal/terminal.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "agent/explore/terminal/canvas.h"
#include "agent/explore/terminal/curses_library.h"
#include "base/buffer.h"
#include "base/log.h"

#define MOUSE_OFF "\033[?1006l\033[?1000l"
#define USUAL_TYPE "xterm-256color"
#define USE_TOP "use 'flameagent top' for a plain list"

enum { ESCAPE_DELAY_MS = 20, USUAL_COLUMNS = 80, USUAL_ROWS = 24 };

/* Those that end a process unless it handles them, but for the ones that ask us to finish. */
static const int fatal_signals[] = {
	SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS, SIGFPE,    SIGUSR1, SIGSEGV, SIGUSR2,  SIGPIPE,
	SIGALRM, SIGXCPU, SIGXFSZ, SIGPROF, SIGIO,  SIGVTALRM, SIGPWR,	SIGSYS,	 SIGSTKFLT};

static struct {
	FILE *input;
	SCREEN *screen;
	struct winsize size;
	struct termios modes;	/* as they were */
	struct buffer farewell; /* what endwin() would write, for where it may not be called */
	volatile sig_atomic_t owner;
} terminal;

static void restore_abruptly(void)
{
	if (terminal.owner != getpid())
		return;
	terminal.owner = 0;
	if (write(STDOUT_FILENO, terminal.farewell.data, terminal.farewell.size) >= 0)
		tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
}

static void on_fatal_signal(int number)
{
	restore_abruptly();
	raise(number);
}

static void catch_if_unhandled(int number)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
		sigaction(number,
			  &(struct sigaction){.sa_handler = on_fatal_signal,
					      .sa_flags = (int)SA_RESETHAND},
			  NULL);
}

static void prepare_abrupt_end(void)
{
	static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

	if (curses->tigetstr("kmous"))
		buffer_add(&terminal.farewell, SPAN(MOUSE_OFF));
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		struct span sequence = span_of(curses->tigetstr(capabilities[i]));

		/* A delay, such as $<2>, is for tputs(). */
		buffer_add(&terminal.farewell, span_cut(&sequence, '$'));
	}
	terminal.owner = getpid();
	at_quick_exit(restore_abruptly);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		catch_if_unhandled(fatal_signals[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		catch_if_unhandled(number);
}

struct error *terminal_check(void)
{
	if (!isatty(STDOUT_FILENO))
		return error_new("explore needs a terminal (over ssh, ssh -t); " USE_TOP);

	/* The profile may be what comes on standard input. */
	if (!terminal.input)
		terminal.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.input)
		return error_advise(error_system(errno, "explore needs a keyboard: /dev/tty"),
				    USE_TOP);
	return curses_library_load();
}

struct error *terminal_open(void)
{
	const char *type = getenv("TERM") ?: "";

	tcgetattr(STDOUT_FILENO, &terminal.modes);
	setlocale(LC_CTYPE, "");
	if (!*type)
		return error_new("TERM is not set; try TERM=" USUAL_TYPE ", or " USE_TOP);

	/* A server seldom knows the newest terminals, and all of those follow xterm. */
	terminal.screen = curses->newterm(type, stdout, terminal.input);
	if (!terminal.screen) {
		terminal.screen = curses->newterm(USUAL_TYPE, stdout, terminal.input);
		if (!terminal.screen)
			return error_new("this host has no terminfo for TERM='%s'; " USE_TOP, type);
		log_warning("this host has no terminfo for TERM='%s'; using " USUAL_TYPE, type);
	}
	if (!curses->tigetstr("cup")) {
		terminal_close();
		return error_new("the terminal TERM='%s' cannot move its cursor; " USE_TOP, type);
	}
	prepare_abrupt_end();
	curses->cbreak();
	curses->noecho();
	curses->nonl();
	curses->typeahead(-1);
	curses->set_escdelay(ESCAPE_DELAY_MS);
	whole_window = curses->newwin(0, 0, 0, 0);
	if (!whole_window)
		out_of_memory();
	curses->keypad(whole_window, true);
	curses->nodelay(whole_window, true);
	curses->mouseinterval(0);
	curses->mousemask(BUTTON1_PRESSED | BUTTON3_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED,
			  NULL);
	canvas_start();

	/* Until it has once been resumed, ncurses makes a write() for each move of the cursor. */
	terminal_reclaim();
	return NULL;
}

void terminal_close(void)
{
	if (!terminal.screen)
		return;
	curses->endwin();
	terminal.owner = 0;
	curses->delscreen(TAKE(terminal.screen));
	whole_window = NULL;
	setlocale(LC_CTYPE, "C");
}

int terminal_input_fd(void)
{
	return fileno(terminal.input);
}

void terminal_follow_size(void)
{
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal.size);
	curses->resizeterm(terminal_rows(), terminal_columns());
	curses->wresize(whole_window, terminal_rows(), terminal_columns());
	curses->clearok(whole_window, true);
}

void terminal_reclaim(void)
{
	curses->endwin();
	curses->doupdate();
	curses->keypad(whole_window, true);
	terminal_follow_size();
}

int terminal_columns(void)
{
	return terminal.size.ws_col ?: USUAL_COLUMNS;
}

int terminal_rows(void)
{
	return terminal.size.ws_row ?: USUAL_ROWS;
}

void terminal_flush(void)
{
	curses->wnoutrefresh(whole_window);
	curses->doupdate();
}
