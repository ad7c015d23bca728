/* squared_error.c: mse and rmse. */
#include "daemon/metric/definitions/common.h"

#define SCALAR(value) {DTYPE_FLOAT64, {}, DATA_AND_SIZE(value)}
#define EMPTY_VECTOR {DTYPE_FLOAT64, {1, {}}, "", 0}
#define FLOAT32_VECTOR(a, b) {DTYPE_FLOAT32, {1, {2}}, (const char *)(const float[]){a, b}, 8}

/* The mean square of these values is halfway between 0.25 and the next double. */
#define TIE_RESIDUALS 1, 0x1p-27, 0x1p-27, 0

static bool compute_all_pairs_mse(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&mse_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control mse_controls[] = {
    /* clang-format off */
    {"two vectors", VECTOR(1, 2, 3), VECTOR(1, 2, 3), .score = 0},
    {"two columns", COLUMN(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
    {"two columns, adapted", COLUMN(1, 2, 3), COLUMN(1, 2, 3), .adapt = ADAPTER_COLUMN, .score = 0},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
    {"mixed shapes, adapted", VECTOR(1, 2, 3), COLUMN(1, 2, 3),
     .adapt = ADAPTER_COLUMN, .score = 0},
    {"one observation", VECTOR(1), COLUMN(2), .refusal = ERROR_BAD_SHAPE},
    {"one observation, adapted", VECTOR(1), COLUMN(2), .adapt = ADAPTER_COLUMN, .score = 1},
    {"constant values", VECTOR(5, 5, 5), COLUMN(5, 5, 5), .refusal = ERROR_BAD_SHAPE},
    {"inexact quotient", VECTOR(1, 2, 3), VECTOR(2, 2, 1), .score = 5.0 / 3},
    {"row vector", VECTOR(1, 2, 3), MATRIX(3, 1, 2, 3),
     .adapt = ADAPTER_COLUMN, .refusal = ERROR_BAD_SHAPE},
    {"two outputs", VECTOR(1, 2, 3), MATRIX(2, 1, 10, 2, 20, 3, 30),
     .adapt = ADAPTER_COLUMN, .refusal = ERROR_BAD_SHAPE},
    {"transposed", MATRIX(3, 1, 2, 3, 4, 5, 6), MATRIX(2, 1, 2, 3, 4, 5, 6),
     .adapt = ADAPTER_COLUMN, .refusal = ERROR_BAD_SHAPE},
    {"scalar", VECTOR(2), SCALAR(2), .adapt = ADAPTER_COLUMN, .refusal = ERROR_BAD_SHAPE},
    {"unequal lengths", VECTOR(1, 2, 3), VECTOR(1, 2), .refusal = ERROR_LENGTH_MISMATCH},
    {"broadcastable length 1", VECTOR(1, 2, 3), VECTOR(2), .refusal = ERROR_LENGTH_MISMATCH},
    {"empty", EMPTY_VECTOR, EMPTY_VECTOR, .refusal = ERROR_EMPTY},
    {"NaN", VECTOR(1, 2), VECTOR(1, NAN), .refusal = ERROR_NOT_FINITE},
    {"infinity", VECTOR(1, 2), VECTOR(1, INFINITY), .refusal = ERROR_NOT_FINITE},
    {"negative infinity", VECTOR(1, 2), VECTOR(1, -INFINITY), .refusal = ERROR_NOT_FINITE},
    {"float32", FLOAT32_VECTOR(1, 2), FLOAT32_VECTOR(1, 2), .refusal = ERROR_BAD_DTYPE},
    {"perfect prediction", VECTOR(1, 3), VECTOR(1, 3), .score = 0},
    {"target permuted", VECTOR(3, 1), VECTOR(1, 3), .score = 4},
    {"both inputs permuted", VECTOR(3, 1), VECTOR(3, 1), .score = 0},
    {"mean prediction", VECTOR(1, 3), VECTOR(2, 2), .score = 1},
    {"every lane", ASCENDING, DESCENDING, .score = 120},
    {"rounding tie", VECTOR(0, 0, 0, 0), VECTOR(TIE_RESIDUALS), .score = 0.25},
    {"rounding tie in every lane", CONSTANT_16(0), VECTOR(REPEAT_4(TIE_RESIDUALS)), .score = 0.25},
    {"just above a rounding tie", VECTOR(0, 0, 0, 0), VECTOR(1, 0x1p-27, 0x1p-27, 0x1p-1074),
     .score = 0x1.0000000000001p-2},
    {"inexact differences", VECTOR(0.1, 0.2, 0.3), VECTOR(1.1, 2.3, 0.7),
     .score = 1.8566666666666665},
    {"subnormal score", VECTOR(0), VECTOR(0x1p-537), .score = 0x1p-1074},
    {"overflowing square", VECTOR(0, 0), VECTOR(0x1p512, 0), .score = 0x1p1023},
    {"overflowing score", VECTOR(0), VECTOR(0x1p512), .refusal = ERROR_SCORE_OVERFLOW},
    {"unequal weights", VECTOR(0, 0), VECTOR(1, 3), VECTOR(3, 1), .score = 3},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .score = 120},
    {"weighted rounding tie", CONSTANT_16(0), VECTOR(REPEAT_4(TIE_RESIDUALS)),
     CONSTANT_16(0.1), .score = 0.25},
    {"negative weight", VECTOR(0, 0), VECTOR(1, 3), VECTOR(3, -1), .refusal = ERROR_BAD_WEIGHTS},
    {"all-zero weights", VECTOR(0, 0), VECTOR(1, 3), VECTOR(0, 0), .refusal = ERROR_BAD_WEIGHTS},
    {"column of weights", VECTOR(0, 0), VECTOR(1, 3), COLUMN(3, 1), .refusal = ERROR_BAD_SHAPE},
    {"mean of two outputs", MATRIX(2, 0, 0, 0, 0), MATRIX(2, 1, 2, 3, 4),
     .is_multi_output = true, .score = 7.5},
    {"weighted outputs", MATRIX(2, 0, 0, 0, 0), MATRIX(2, 1, 2, 3, 4), VECTOR(3, 1),
     .is_multi_output = true, .score = 5},
    {"transposed outputs", MATRIX(3, 1, 2, 3, 4, 5, 6), MATRIX(2, 1, 2, 3, 4, 5, 6),
     .is_multi_output = true, .refusal = ERROR_BAD_SHAPE},
    {"matrix and vector", MATRIX(2, 1, 2, 3, 4), VECTOR(1, 2),
     .is_multi_output = true, .refusal = ERROR_BAD_SHAPE},
    /* clang-format on */
};

const struct definition mse_definition = {
    .name = "mse",
    .alias = "mean_squared_error",
    .formula = "sum((prediction - target)^2) / n",
    .highest = DBL_MAX,
    .pools_columns = true,
    .statistics = {&squared_residual_sum},
    .finish = finish_mean,
    .compute_reference = compute_reference_mean,
    .compute_all_pairs = compute_all_pairs_mse,
    CONTROLS(mse_controls),
};

static bool compute_all_pairs_rmse(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&rmse_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control rmse_controls[] = {
    {"square root of the mean", VECTOR(0, 0), VECTOR(1, 7), .score = 5},
    {"every lane", ASCENDING, DESCENDING, .score = 10.954451150103322},
    {"overflowing mean", VECTOR(0), VECTOR(0x1p600), .score = 0x1p600},
    {"mean of the roots", MATRIX(2, 0, 0, 0, 0), MATRIX(2, 1, 2, 7, 2), .is_multi_output = true,
     .score = 3.5},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition rmse_definition = {
    .name = "rmse",
    .alias = "root_mean_squared_error",
    .formula = "sqrt(sum((prediction - target)^2) / n), rounded once",
    .highest = DBL_MAX,
    .statistics = {&squared_residual_sum},
    .finish = finish_root_mean,
    .compute_reference = compute_reference_root_mean,
    .compute_all_pairs = compute_all_pairs_rmse,
    CONTROLS(rmse_controls),
};
