/*
 * The ways to shorten a function's name, for a label that has no room for all of it.
 * flame/label.js has the same, and tests/data/labels.tsv holds both to one result.
 */
#pragma once

#include "base/buffer.h"

/* "f (/a/b.py)" becomes "f (b.py)". */
void short_name_without_folders(struct buffer *out, struct span name);

/* Rust's "<a::T as b::Trait>::f" and "m::<impl b::Trait for a::T>::f" become "a::T::f". */
void short_name_without_trait(struct buffer *out, struct span name);

/* "a<b<c>>::d(int)" becomes "a<…>::d(…)". */
void short_name_without_arguments(struct buffer *out, struct span name);

/* The size of the scopes before the function's own name. A closure has no name of its own. */
size_t short_name_scopes_size(struct span name);

/* "a::b::c" becomes "b::c". */
struct span short_name_without_outer_scope(struct span name);

/* The size of "java.util." in "java.util.HashMap.get"; 0 for a name of another form. */
size_t short_name_package_size(struct span name);
