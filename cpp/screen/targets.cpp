#include "screen/targets.h"

namespace mstknn {

Targets::Targets(const double* values, int64_t target_count, int32_t samples, Scoring chosen)
    : EncodedArrays(target_count, CodeShape(samples)), count(target_count), scoring(chosen) {
  Vectoriser vectoriser(samples, scoring);
  for (int64_t t = 0; t < count; ++t) {
    squares[t] = vectoriser.write_target(values + t * samples, &vectors[t * samples]);
  }
  write_codes(view(), {0, count}, CodeShape(samples));
}

}  // namespace mstknn
