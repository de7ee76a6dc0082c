/* Shares, changes and names, as all views draw them. */
#pragma once

#include "agent/explore/panes/pane.h"

/* The columns of a share, or in a diff of a change, with the space before it. */
enum { FIGURE_COLUMNS = 9 };

/* A count with its commas, or a time with its unit. */
struct formatted format_amount(const struct render_job *job, uint64_t value);

/* Keeps the pen's style if it is on the cursor's row. */
void draw_tinted(struct pen *pen, enum role role, struct span text);

void draw_share(struct pen *pen, uint64_t value, uint64_t whole);

/* The share, or in a diff the change in points. `dispersion` is as in profile/diff/diff.h. */
void draw_figure(struct pen *pen, const struct render_job *job, const uint64_t values[SIDE_COUNT],
		 double dispersion);

/* A bar for `part`, from 0 to 1, across all of the pen. */
void draw_bar(struct pen pen, double part);

/* The colour of its box, and its name, marked if the search finds it. */
void draw_function(struct pen *pen, const struct session *session, struct span name,
		   enum frame_kind kind);

/* The status row: figures, name and origin. `self` and `symbol` may be NULL. */
void draw_status(struct pen *status, const struct render_job *job, const uint64_t total[SIDE_COUNT],
		 const uint64_t *self, double dispersion, const struct call_symbol *symbol);

/* A symbol of each function, by its index. The caller frees it. */
const struct call_symbol **symbols_of_functions(const struct function_table *table);

/* The chosen function, or else the hottest, becomes `subject`. A root has calls, but no lines. */
void take_chosen(struct session *session, bool takes_roots, struct choice *subject);

/* Says that the selection lacks it. */
void pane_draw_absence(const struct pane *pane, const struct choice *subject);
