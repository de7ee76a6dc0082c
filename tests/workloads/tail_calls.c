/*
 * A stand-in for a CPython 3.14 that was built --with-tail-call-interp: a small loop function calls
 * the first instruction's function, which jumps on. Its one frame is work (app.py).
 */
#include <pthread.h>
#include <stddef.h>

#include "spin.h"

enum { COMPACT_ASCII = 1 << 2 | 1 << 5 | 1 << 6 };

struct string {
	long header[2], size, hash, state;
	char text[8];
};

static struct string name = {{0}, 4, 0, COMPACT_ASCII, "work"};
static struct string file = {{0}, 6, 0, COMPACT_ASCII, "app.py"};
static void *code[] = {0, &name, &file, 0};
static void *entry_frame[] = {0, 0, (void *)3};
static void *frame[] = {entry_frame, code, 0};
static void *thread[] = {0, 0, frame};
static void *interpreter[] = {0, thread};

const unsigned long Py_Version = 0x030e00f0;

/* Its _Py_DebugOffsets give the places in the arrays above. */
long _PyRuntime[101] = {[0] = 0x7970677562656478, /* "xdebugpy" */
			[5] = 800,
			[9] = 8,
			[27] = 8,
			[26] = 16,
			[33] = 8,
			[36] = 16,
			[42] = 8,
			[40] = 16,
			[43] = 24,
			[80] = offsetof(struct string, text),
			[50] = 16,
			[100] = (long)interpreter};

void PyEval_EvalFrameEx(void);
void PyNumber_Add(void);
void _PyEval_EvalFrameDefault(void);

void PyEval_EvalFrameEx(void)
{
}

OWN_FRAME void PyNumber_Add(void)
{
	SPIN_FOR(0.1);
}

OWN_FRAME static void _TAIL_CALL_BINARY_OP(void)
{
	PyNumber_Add();
	SPIN_FOR(0.1);
}

OWN_FRAME void _PyEval_EvalFrameDefault(void)
{
	_TAIL_CALL_BINARY_OP();
	thread[2] = NULL;
}

int main(void)
{
	thread[1] = (void *)pthread_self();
	_PyEval_EvalFrameDefault();
	return 0;
}
