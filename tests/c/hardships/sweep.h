// Tries some work with trouble at each point in turn.
#pragma once

#include "hardships/trouble.h"
#include "support/check.h"
#include "wick/wick.h"

// Does the work from start to end, releases all that it took, and adds its results to `digest`.
typedef wick_status attempt(uint64_t *digest, wick_error *error);

// Each try must give the untroubled digest or else fail cleanly, and must hold nothing afterwards.
void sweep(trouble kind, attempt *work);
// Fails the test unless this is how a call should end on meeting the present sweep's trouble.
void expect_clean_failure(wick_status status, const wick_error *error);
void expect_holdings(holdings before);
void add_to_digest(uint64_t *digest, const void *data, size_t bytes);
void add_outputs_to_digest(uint64_t *digest, const wick_method *method);
