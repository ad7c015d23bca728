/* reference_terms.h: the terms of term_kernel.h for the scalar reference. They share no code, no
 * series and no library with that kernel, and their bits may depend on the CPU. */
#ifndef DAEMON_NUMERIC_REFERENCE_TERMS_H
#define DAEMON_NUMERIC_REFERENCE_TERMS_H

#include "daemon/numeric/term_kernel.h"

/* As TERM_ERROR_MAX, for the difference between a reference term and the kernel's. */
constexpr double REFERENCE_TERM_ERROR_MAX = 1e-9;

/* A term is finite wherever the kernel's is, and unspecified elsewhere. */
term_kernel compute_reference_terms;

#endif
