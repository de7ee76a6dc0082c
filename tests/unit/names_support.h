/* A scratch folder for the tests of names. */
#pragma once

#include "base/span.h"

/* cmocka fixtures. The folder is current during the test, has an empty tmp/, and is `scratch_fd`.
 */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
extern int scratch_fd;

#define in_scratch_folder(test)                                                                    \
	cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* `mode` is fopen's. */
void put_file(const char *path, const char *mode, struct span content);
