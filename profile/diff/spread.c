#include "profile/diff/spread.h"

#include <math.h>

#include "base/quantity.h"
#include "profile/copier.h"
#include "profile/reshape.h"
#include "profile/tree/functions.h"

#define LABEL_RUN "flameagent.run"
#define TOTAL_CONFIDENCE 0.95

struct profile *profile_as_run(const struct profile *profile, size_t number)
{
	struct profile *run = profile_new_like(profile);
	AUTO(free) char *value = xasprintf("%zu", number);
	AUTO(free) labels_id *sets = xcalloc(interner_count(&profile->label_sets), sizeof(*sets));
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, profile, run);
	vec_foreach (sample, &profile->samples) {
		labels_id *labels = &sets[sample->labels];

		if (!*labels)
			*labels = profile_with_label(run, copier_labels(&copier, sample->labels),
						     SPAN(LABEL_RUN), span_of(value));
		profile_add(run, copier_stack(&copier, sample->stack), *labels, sample->value);
	}
	return run;
}

void runs_measure(run_vec *runs, const struct profile *sum)
{
	vec_foreach (sample, &sum->samples) {
		struct span value = profile_label_value(sum, sample->labels, SPAN(LABEL_RUN));
		uint64_t number;

		if (parse_decimal(value, &number) && number < runs->count)
			runs->items[number].unfiltered_total += sample->value;
	}
}

/* The weight between -t and t, where t = √degrees × tan(angle). For whole degrees it is a finite
 * sum. */
static double student_t_weight(double angle, unsigned degrees)
{
	double term = degrees % 2 ? cos(angle) : 1;
	double sum = 0;

	for (unsigned power = degrees % 2; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
	}
	return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t_limit(double confidence, unsigned degrees_of_freedom)
{
	double low = 0;
	double high = M_PI_2;

	while (high - low > 1e-9) {
		double middle = (low + high) / 2;

		*(student_t_weight(middle, degrees_of_freedom) < confidence ? &low : &high) =
			middle;
	}
	return sqrt(degrees_of_freedom) * tan(low);
}

/* Sums over one side's runs, of a value x and of what the comparison divides it by, d. */
struct moments {
	double x, xx, xd;
};

struct function_moments {
	struct moments self[SIDE_COUNT], total[SIDE_COUNT];
};

struct tally {
	const struct comparison *comparison;
	struct moments divisors[SIDE_COUNT], totals[SIDE_COUNT];
	VEC(struct function_moments) functions;
	double *noise_limits; /* by degrees of freedom, once worked out */
};

static void tally_deinit(struct tally *tally)
{
	vec_deinit(&tally->functions);
	free(tally->noise_limits);
}

static void moments_add(struct moments *moments, double x, double d)
{
	moments->x += x;
	moments->xx += x * x;
	moments->xd += x * d;
}

static double run_divisor(const struct comparison *comparison, const struct run *run,
			  uint64_t total)
{
	if (comparison_is_of_shares(comparison))
		return (double)(comparison->by == COMPARE_SHARE ? total : run->unfiltered_total);
	return comparison->by == COMPARE_RATE ? (double)run->duration_ns : 1;
}

static void add_run(struct tally *tally, struct interner *names, enum side side,
		    const struct profile *profile, const struct run *run, bool lines)
{
	double divisor = run_divisor(tally->comparison, run, profile->total);
	AUTO(profile_free) struct profile *nothing = profile_new();
	SCOPED(function_table_deinit) struct function_table table;

	moments_add(&tally->divisors[side], divisor, divisor);
	moments_add(&tally->totals[side], (double)profile->total, divisor);

	/* As a diff, so that a function is what it is in one. */
	function_table_init(&table, profile, nothing, lines);
	vec_foreach (function, &table.functions) {
		uint32_t id = interner_add(names, function->name);

		while (tally->functions.count <= id)
			vec_push(&tally->functions, {0});

		struct function_moments *moments = &tally->functions.items[id];
		moments_add(&moments->self[side], (double)function->self[AFTER], divisor);
		moments_add(&moments->total[side], (double)function->total[AFTER], divisor);
	}
}

/* The variance of the ratio Σx / Σd, from how far each run is from it. It takes two runs. */
static double ratio_variance(const struct moments *values, const struct moments *divisors,
			     double count)
{
	if (count < 2 || divisors->x == 0)
		return 0;

	double ratio = values->x / divisors->x;
	double squares = values->xx - 2 * ratio * values->xd + ratio * ratio * divisors->xx;
	return fmax(0, squares) * count / (count - 1) / (divisors->x * divisors->x);
}

struct estimate {
	double variance; /* of comparison_change() */
	unsigned degrees_of_freedom;
};

/* Welch's. A side with one run is taken to vary as the other's runs do. */
static struct estimate estimate_change(const struct tally *tally,
				       const struct moments values[SIDE_COUNT])
{
	const uint32_t *counts = tally->comparison->run_counts;
	double scale = tally->divisors[AFTER].x * tally->divisors[AFTER].x;
	double parts[SIDE_COUNT];

	for (size_t side = 0; side < SIDE_COUNT; side++)
		parts[side] =
			scale * ratio_variance(&values[side], &tally->divisors[side], counts[side]);

	double sum = parts[AFTER] + parts[BEFORE];
	unsigned most = counts[AFTER] + counts[BEFORE] - 2;
	if (counts[AFTER] == 1 || counts[BEFORE] == 1)
		return (struct estimate){sum * (most + 2), most};
	if (sum == 0)
		return (struct estimate){0, most};

	double degrees = sum * sum /
			 (parts[AFTER] * parts[AFTER] / (counts[AFTER] - 1) +
			  parts[BEFORE] * parts[BEFORE] / (counts[BEFORE] - 1));
	return (struct estimate){sum, (unsigned)fmin(most, fmax(1, round(degrees)))};
}

/* No run is known better than to a sample. */
static double least_variance(const struct comparison *comparison)
{
	double before_step = comparison->sample_values[BEFORE] * comparison_factor(comparison);

	return comparison->run_counts[AFTER] * pow(comparison->sample_values[AFTER], 2) +
	       comparison->run_counts[BEFORE] * pow(before_step, 2);
}

static double dispersion_of(struct tally *tally, const struct moments values[SIDE_COUNT])
{
	const struct comparison *comparison = tally->comparison;
	const uint64_t *wholes = comparison->unfiltered_totals;
	struct estimate estimate = estimate_change(tally, values);
	double *limit = &tally->noise_limits[estimate.degrees_of_freedom];
	double sampling =
		comparison_sampling_variance(comparison, values[AFTER].x, values[BEFORE].x);
	double least = 1;

	if (sampling <= 0)
		return 1;

	/* As unlikely as NOISE_LIMIT is where the variance is known. */
	if (*limit == 0)
		*limit = student_t_limit(erf(NOISE_LIMIT / M_SQRT2), estimate.degrees_of_freedom);

	/* Ticks are regular, so chance only divides them: a count is binomial, not Poisson. */
	if (!comparison_is_of_shares(comparison))
		least = fmax(1 - (values[AFTER].x + values[BEFORE].x) /
					     ((double)wholes[AFTER] + (double)wholes[BEFORE]),
			     fmin(1, least_variance(comparison) / sampling));
	return fmax(least, pow(*limit / NOISE_LIMIT, 2) * estimate.variance / sampling);
}

static double total_margin(const struct tally *tally)
{
	struct estimate estimate = estimate_change(tally, tally->totals);

	return student_t_limit(TOTAL_CONFIDENCE, estimate.degrees_of_freedom) *
	       sqrt(fmax(estimate.variance, least_variance(tally->comparison)));
}

void spread_init(struct spread *spread, const struct comparison *comparison,
		 const struct profile *const sums[SIDE_COUNT], const run_vec runs[SIDE_COUNT],
		 bool lines)
{
	SCOPED(tally_deinit)
	struct tally tally = {
		comparison,
		.noise_limits = xcalloc(runs[AFTER].count + runs[BEFORE].count, sizeof(double))};

	*spread = (struct spread){0};
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t number = 0; number < runs[side].count; number++) {
			AUTO(free) char *condition = xasprintf(LABEL_RUN "=%zu", number);
			AUTO(profile_free)
			struct profile *run = profile_where(
				sums[side], &(text_vec){(const char *[]){condition}, 1});

			add_run(&tally, &spread->names, side, run, &runs[side].items[number],
				lines);
		}
	}
	vec_foreach (function, &tally.functions)
		vec_push(&spread->functions, {dispersion_of(&tally, function->self),
					      dispersion_of(&tally, function->total)});
	spread->root = dispersion_of(&tally, tally.totals);
	spread->total_margin = total_margin(&tally);
}

void spread_deinit(struct spread *spread)
{
	interner_deinit(&spread->names);
	vec_deinit(&spread->functions);
}

struct dispersion spread_of_function(const struct spread *spread, struct span name)
{
	uint32_t id;

	return spread->functions.count && interner_find(&spread->names, name, &id)
		       ? spread->functions.items[id]
		       : (struct dispersion){1, 1};
}

double spread_of_node(const struct spread *spread, const struct call_tree *tree, uint32_t node)
{
	return node ? spread_of_function(spread, call_tree_symbol(tree, node)->name).total
		    : (spread->root > 0 ? spread->root : 1);
}
