/* What a writer is given: shaped profiles, and how to show them. */
#pragma once

#include "profile/diff/diff.h"
#include "profile/diff/spread.h"
#include "profile/rename.h"
#include "render/theme.h"

/* A number for which 0 is a value like any other. */
struct optional_number {
	bool given;
	double value;
};

enum top_order { TOP_BY_SELF, TOP_BY_TOTAL };

struct min_width {
	bool given;
	bool is_percent; /* of the total, rather than pixels */
	double value;
};

/* All zeros gives the defaults. */
struct drawing {
	const char *title, *subtitle;
	const char *count_name;
	const char *font_type;
	const char *colors; /* one of palette_names() */
	unsigned width, row_height;
	double font_size;
	struct min_width min_width;
	enum theme theme;
	bool inverted;
	bool negate;
	bool no_script;
	bool human_readable;			     /* time is shown as time, and not as a count */
	struct optional_number node_drop, edge_drop; /* percent */
	struct optional_number top_rows;	     /* 0 for all */
	enum top_order top_order;
	enum top_unit top_unit;
};

struct render_job {
	const struct profile *profile;
	const struct profile *before; /* NULL unless this is a diff */
	struct comparison comparison; /* the totals, and the rest for a diff */
	struct spread spread;	      /* of several runs */
	enum compare_by hint;	      /* from total_change_hint() */
	bool states_total_change;     /* in the caption */
	struct drawing drawing;
	bool lines;
	bool annotate;
	bool reversed;	    /* the stacks are leaf first */
	bool lists_samples; /* in a flame graph's tree */
};

/* Write errors are left in `out`. */
typedef struct error *render_writer(const struct render_job *job, FILE *out);
