/* The kinds of profile that we record. agent/kinds.c has a row for each. */
#pragma once

enum profile_kind { KIND_CPU, KIND_OFF_CPU, KIND_WALL, KIND_COUNT };
