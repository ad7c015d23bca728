#include "daemon/metric/validation.h"

#include <math.h>

#include "daemon/metric/broadcast.h"
#include "daemon/metric/id_validation.h"
#include "daemon/metric/outcome.h"

/* The row count of an array with an invalid shape. */
constexpr int64_t NO_LENGTH = -1;

static bool fail_unused_weights(const struct contract_list *list, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        struct contract_name name = contract_format_name(&list->items[i]);
        if (!list->items[i].definition->is_unweighted_only)
            return fail(error, ERROR_BAD_REQUEST,
                        "%s would ignore the weights; request weighted-%s, or omit the weights",
                        name.text, name.text);
    }
    return fail(error, ERROR_BAD_REQUEST,
                "%s would ignore the weights, and has no weighted- form; omit the weights",
                contract_format_name(&list->items[0]).text);
}

static bool validate_request(const struct contract_list *list, const struct metric_input *input,
                             struct error *error)
{
    const struct contract *weighted = nullptr;

    for (size_t i = 0; i < list->count; i++) {
        weighted = list->items[i].is_weighted ? &list->items[i] : weighted;
        if (list->items[i].is_multi_output != list->items[0].is_multi_output)
            return fail(error, ERROR_BAD_REQUEST,
                        "%s and %s require different shapes; request them in separate calls",
                        contract_format_name(&list->items[0]).text,
                        contract_format_name(&list->items[i]).text);
    }
    if (weighted && !input->weights.dtype)
        return fail(error, ERROR_BAD_REQUEST, "%s needs weights; pass one per row",
                    contract_format_name(weighted).text);
    if (!weighted && input->weights.dtype)
        return fail_unused_weights(list, error);
    if (ids_are_present(&input->target_ids) != ids_are_present(&input->prediction_ids))
        return fail(error, ERROR_BAD_REQUEST,
                    "only the %s has ids; pass both target_ids and prediction_ids, or neither",
                    ids_are_present(&input->target_ids) ? "target" : "prediction");
    return true;
}

/* Returns the row count, or NO_LENGTH if the shape is neither (n,) nor (n, 1). */
static int64_t validate_vector(struct validation_errors *errors, const struct array *array,
                               const char *name, unsigned *applied_adapters)
{
    const struct shape *shape = &array->shape;

    if (shape->ndim == 2 && shape->axes[1] == 1) {
        if (!validation_try_adapter(errors, ADAPTER_COLUMN, applied_adapters))
            validation_add_error(errors, ERROR_BAD_SHAPE, ADAPTER_COLUMN,
                                 "the %s must have shape (n,), not be a column", name);
    } else if (shape->ndim != 1) {
        validation_add_error(errors, ERROR_BAD_SHAPE, 0,
                             "the %s must have shape (n,), with one value per row", name);
        return NO_LENGTH;
    }
    return shape->axes[0];
}

/* Returns the row count, or NO_LENGTH if the shape is not (n, d). */
static int64_t validate_matrix(struct validation_errors *errors, const struct array *array,
                               const char *name)
{
    if (array->shape.ndim == 2)
        return array->shape.axes[0];
    validation_add_error(
        errors, ERROR_BAD_SHAPE, 0,
        "the %s must have shape (n, d), with one row per observation and one column per output",
        name);
    return NO_LENGTH;
}

static void validate_column_counts(struct validation_errors *errors, const struct shape *target,
                                   const struct shape *prediction)
{
    bool is_transposed =
        target->axes[0] == prediction->axes[1] && target->axes[1] == prediction->axes[0];

    if (target->axes[1] != prediction->axes[1])
        validation_add_error(
            errors, ERROR_BAD_SHAPE, 0, "%s",
            is_transposed ? "one input is transposed, but both must have one row per observation"
                          : "both must have the same number of columns, one per output");
    else if (target->axes[1] == 0)
        validation_add_error(errors, ERROR_EMPTY, 0, "there are no outputs to score");
    else if (target->axes[1] > OUTPUTS_MAX)
        validation_add_error(errors, ERROR_TOO_LARGE, 0,
                             "at most %s outputs can be scored, so split the columns",
                             format_count(OUTPUTS_MAX).text);
}

/* Appends the number of residuals that broadcasting a column against a vector would produce. */
static void append_broadcast_hint(struct validation_errors *errors, uint64_t row_count)
{
    const struct metric_input *input = errors->input;
    struct shape shape;
    uint64_t residual_count;

    if (broadcast_shapes(&input->target.shape, &input->prediction.shape, &shape) &&
        shape_count_elements(&shape, &residual_count) && residual_count > row_count)
        error_append(&errors->refusal->error,
                     " (broadcasting would compare %s pairs instead of %s)",
                     format_count(residual_count).text, format_count(row_count).text);
}

static void append_multi_output_hint(struct validation_errors *errors, struct contract contract)
{
    contract.is_multi_output = true;
    error_append(&errors->refusal->error, " (use %s for several outputs)",
                 contract_format_name(&contract).text);
}

static void validate_shapes(struct validation_errors *errors, const struct contract *contract,
                            struct pair_view *pair, struct metric_result *result)
{
    int64_t target_length, prediction_length, weights_length = NO_LENGTH;

    if (pair->is_multi_output) {
        target_length = validate_matrix(errors, pair->target, "target");
        prediction_length = validate_matrix(errors, pair->prediction, "prediction");
        if (!errors->has_errors) {
            validate_column_counts(errors, &pair->target->shape, &pair->prediction->shape);
            pair->column_count = (size_t)pair->target->shape.axes[1];
        }
    } else {
        target_length = validate_vector(errors, pair->target, "target", &result->target_adapters);
        prediction_length =
            validate_vector(errors, pair->prediction, "prediction", &result->prediction_adapters);
        if (errors->has_errors && target_length > 0 && target_length == prediction_length)
            append_broadcast_hint(errors, (uint64_t)target_length);
        if (pair->target->shape.ndim == 2 && target_length == NO_LENGTH &&
            shape_equals(&pair->target->shape, &pair->prediction->shape))
            append_multi_output_hint(errors, *contract);
    }
    if (pair->weights)
        weights_length =
            validate_vector(errors, pair->weights, "weights", &result->weights_adapters);

    if (target_length == 0 || prediction_length == 0)
        validation_add_error(errors, ERROR_EMPTY, 0, "there must be at least one row to score");
    if (target_length != NO_LENGTH && prediction_length != NO_LENGTH &&
        target_length != prediction_length)
        validation_add_error(
            errors, ERROR_LENGTH_MISMATCH, 0,
            "the lengths are %s and %s, but each target needs exactly one prediction",
            format_count((uint64_t)target_length).text,
            format_count((uint64_t)prediction_length).text);
    if (target_length != NO_LENGTH && weights_length != NO_LENGTH &&
        target_length != weights_length)
        validation_add_error(errors, ERROR_LENGTH_MISMATCH, 0,
                             "each target needs exactly one weight");
    const struct ids *group_ids = &errors->input->group_ids;
    if (target_length != NO_LENGTH && ids_are_present(group_ids) &&
        group_ids->count != (size_t)target_length)
        validation_add_error(errors, ERROR_LENGTH_MISMATCH, 0,
                             "groups has length %s, but each target needs exactly one group id",
                             format_count(group_ids->count).text);
    pair->row_count = (size_t)target_length;
}

static bool is_numeric(const struct array *array)
{
    return dtype_is_float(array->dtype) || dtype_is_integer(array->dtype);
}

static void validate_dtype(struct validation_errors *errors, const struct array *array,
                           const char *name, unsigned *applied_adapters)
{
    if (array->dtype == DTYPE_FLOAT64)
        return;
    if (!is_numeric(array))
        validation_add_error(
            errors, ERROR_BAD_DTYPE, 0,
            "the %s must be float64, and no adapter converts %s, so convert it before scoring",
            name, dtype_get_name(array->dtype));
    else if (!validation_try_adapter(errors, ADAPTER_WIDEN, applied_adapters))
        validation_add_error(errors, ERROR_BAD_DTYPE, ADAPTER_WIDEN,
                             "the %s must be float64, not %s", name, dtype_get_name(array->dtype));
}

bool validate_pair(const struct contract_list *list, struct validation_errors *errors,
                   msgpack_zone *zone, struct pair_view *pair, struct metric_result *result)
{
    const struct metric_input *input = errors->input;

    if (!validate_request(list, input, &errors->refusal->error))
        return false;
    *pair = (struct pair_view){
        .target = &input->target,
        .prediction = &input->prediction,
        .weights = input->weights.dtype ? &input->weights : nullptr,
        .column_count = 1,
        .is_multi_output = list->items[0].is_multi_output,
    };
    validate_shapes(errors, &list->items[0], pair, result);
    validate_dtype(errors, pair->target, "target", &result->target_adapters);
    validate_dtype(errors, pair->prediction, "prediction", &result->prediction_adapters);
    if (pair->weights)
        validate_dtype(errors, pair->weights, "weights", &result->weights_adapters);

    result->ids_checked = ids_are_present(&input->target_ids);
    return !result->ids_checked ||
           validate_ids(errors, zone, &pair->prediction_rows, &result->prediction_adapters) ||
           fail_out_of_memory(&errors->refusal->error);
}

bool try_validate_pair(const struct contract *contract, const struct metric_input *input,
                       msgpack_zone *zone, struct pair_view *pair)
{
    struct metric_refusal refusal;
    struct metric_result result = {};
    struct validation_errors errors = {.input = input, .refusal = &refusal};

    return validate_pair(&(struct contract_list){1, contract}, &errors, zone, pair, &result) &&
           !errors.has_errors;
}

struct invalid_values {
    size_t count, first_index;
};

static void record_invalid_value(struct invalid_values *invalid, size_t index)
{
    if (invalid->count++ == 0)
        invalid->first_index = index;
}

/* Adds "2 values in the NAME are DESCRIPTION, the first at index 7", unless the count is 0. */
static void report_invalid_values(struct validation_errors *errors, enum error_code code,
                                  const struct array *array, const char *name,
                                  struct invalid_values invalid, const char *description)
{
    if (invalid.count == 0)
        return;

    size_t column_count = array->shape.ndim == 2 ? (size_t)array->shape.axes[1] : 1;
    struct error *error = &errors->refusal->error;
    bool is_single = invalid.count == 1;

    validation_add_error(errors, code, 0, "%s %s in the %s %s %s, %sat index %zu",
                         format_count(invalid.count).text, is_single ? "value" : "values", name,
                         is_single ? "is" : "are", description, is_single ? "" : "the first ",
                         invalid.first_index / column_count);
    if (column_count > 1)
        error_append(error, ", column %zu", invalid.first_index % column_count);
    if (code != ERROR_BAD_DTYPE)
        error_append(error, SENSITIVE(" (%s)"),
                     format_double(read_array_value(array, invalid.first_index)).text);
    error_append(error, ", so correct or remove %s", is_single ? "that row" : "those rows");
}

static void validate_array_values(struct validation_errors *errors, const struct array *array,
                                  const char *name, bool is_part)
{
    size_t value_count = is_numeric(array) ? array->size / dtype_get_item_size(array->dtype) : 0;
    size_t zero_count = 0;
    struct invalid_values non_finite = {}, negative = {};
    bool is_weights = array == &errors->input->weights;
    double buffer[BLOCK_ROWS_MAX];

    for (size_t first_index = 0; first_index < value_count; first_index += BLOCK_ROWS_MAX) {
        size_t count = block_count_rows(first_index, value_count);
        const unaligned_double *values = read_array_values(array, first_index, count, buffer);
        for (size_t i = 0; i < count; i++) {
            if (!isfinite(values[i]))
                record_invalid_value(&non_finite, first_index + i);
            else if (is_weights && values[i] < 0)
                record_invalid_value(&negative, first_index + i);
            else if (is_weights)
                zero_count += values[i] == 0;
        }
    }
    if (dtype_is_integer(array->dtype))
        report_invalid_values(errors, ERROR_BAD_DTYPE, array, name, non_finite,
                              "not exactly representable as float64");
    else
        report_invalid_values(errors, ERROR_NOT_FINITE, array, name, non_finite, "NaN or infinite");
    report_invalid_values(errors, ERROR_BAD_WEIGHTS, array, name, negative, "negative");
    if (is_weights && !is_part && value_count > 0 && zero_count == value_count)
        validation_add_error(errors, ERROR_BAD_WEIGHTS, 0, "%s", ZERO_WEIGHTS_MESSAGE);
}

void validate_values(struct validation_errors *errors, bool is_part)
{
    validate_array_values(errors, &errors->input->target, "target", is_part);
    validate_array_values(errors, &errors->input->prediction, "prediction", is_part);
    validate_array_values(errors, &errors->input->weights, "weights", is_part);
}
