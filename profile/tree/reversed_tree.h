/* Turns a call tree leaf first, without the profile that profile_reversed() would make. */
#pragma once

#include "profile/tree/call_tree.h"

/*
 * Makes it the tree of the reversed stacks. `by_name_alone` is the option that it was built with,
 * and it must not list samples. Like profile_reversed(), this refuses to grow without bound.
 */
struct error *call_tree_reverse(struct call_tree *tree, bool by_name_alone);
