/* The symbols by which CPython 3.13 is recognised, and the start of its _Py_DebugOffsets. */
const unsigned long Py_Version = 0x030d00f0;
struct {
	char cookie[8];
	unsigned long fields[80];
} _PyRuntime = {"xdebugpy", {0x030d00f0, 0, 8, 16, 24}};

void PyEval_EvalFrameEx(void) {}
void Py_NewRef(void) {}
void PyFrame_GetCode(void) {}

int _PyEval_EvalFrameDefault(volatile int *code)
{
	while (*code)
		if (*code++ == 7)
			__builtin_trap();
	return *code;
}
