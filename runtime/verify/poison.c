#include "runtime/verify/poison.h"

#include "runtime/verify/returns.h"

static uint64_t bits_of(gb_poison poison, gb_dtype dtype) {
  uint64_t mask = gb_dtype_mask(dtype), sign = mask ^ mask >> 1;
  if (poison == GB_ZERO) return 0;
  if (poison == GB_PLAUSIBLE) return gb_encode(dtype, gb_is_float(dtype) ? 0.75 : 3);
  if (!gb_is_float(dtype))
    return gb_encode(dtype, poison == GB_HIGHEST ? INFINITY : dtype == GB_BOOL ? 0 : -INFINITY);
  if (dtype == GB_E8M0 && poison == GB_LOWEST) return 0;
  uint64_t highest = gb_encode(dtype, INFINITY);
  if (!gb_is_finite(gb_decode(dtype, highest))) highest--;
  return poison == GB_HIGHEST ? highest : highest | sign;
}

bool gb_poison_output(const gb_workload *workload, size_t index, uint64_t salt, gb_error *err) {
  const gb_tensor *out = gb_workload_output(workload, index);
  const gb_expectation *expectation = workload->judge ? NULL : &workload->expectations.items[index];
  if (gb_is_nowhere(out) || (expectation && expectation->spared)) return true;
  gb_log_entry *entry = gb_log_entry_of(out->storage);
  entry->was_output = true;
  gb_forget_history(entry);
  if (workload->poison != GB_IMPOSSIBLE)
    return gb_tensor_sweep(
        out, (gb_sweep){GB_SWEEP_SET, .bits = bits_of(workload->poison, out->view.dtype)}, NULL,
        err);
  return expectation && (!salt || gb_is_float(out->view.dtype))
             ? gb_expectation_poison(expectation, err)
             : gb_poison_blindly(out, GB_BLIND_POISON + salt, err);
}

bool gb_poison_outputs(const gb_workload *workload, uint64_t salt, gb_error *err) {
  bool ok = gb_fetch_results_to_poison(workload, err);
  for (size_t i = 0; ok && gb_workload_output(workload, i); i++)
    ok = gb_poison_output(workload, i, salt, err);
  return ok;
}

gb_poison gb_untried_poison(const gb_workload *workload) {
  for (gb_poison poison = GB_HIGHEST; gb_workload_output(workload, 0) && poison < GB_POISON_COUNT;
       poison++)
    if (!(workload->proof.poisons >> poison & 1)) return poison;
  return GB_IMPOSSIBLE;
}

/* A function that is only sometimes wrong would hardly follow the poison three times. */
bool gb_blame_poison(gb_workload *workload, gb_poison poison, gb_error *wrong) {
  static const char *const values[] = {[GB_HIGHEST] = "the dtype's highest value",
                                       [GB_LOWEST] = "the dtype's lowest value",
                                       [GB_ZERO] = "zeros",
                                       [GB_PLAUSIBLE] = "a small positive value"};
  bool follows = poison != GB_IMPOSSIBLE;
  for (int trial = 0; follows && trial < 6; trial++) {
    workload->poison = trial % 2 ? poison : GB_IMPOSSIBLE;
    follows = gb_workload_prove_once(workload, GB_IGNORED) == (trial % 2 == 0);
  }
  workload->poison = GB_IMPOSSIBLE;
  if (follows)
    gb_error_prefix(wrong,
                    "it reads an output that it has not set, or leaves part of it unwritten "
                    "(initialise it, or list it in restore); when outputs start as %s, ",
                    values[poison]);
  return follows;
}
