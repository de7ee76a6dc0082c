/* The explorer's loop: it reads keys, hands them to the pane or the session, and draws the screen.
 */
#pragma once

#include "agent/explore/session.h"

/*
 * Runs until the user quits, a signal asks us to finish, or the terminal goes away. The caller has
 * called terminal_check() and messages_hold().
 */
struct error *explorer_run(const struct explore_source *source);
