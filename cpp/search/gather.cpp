#include "search/gather.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace mstknn {

void gather(const Entry* lists, Ids searched, Ids members, Ids slots, const GraphRows& out,
            Workers& workers) {
  const int64_t q = out.q;
  workers.for_ranges(std::ssize(members), rows_per_task(q), [&](Range range) {
    std::vector<Entry> copy(q);
    for (int64_t i = range.begin; i < range.end; ++i) {
      const int64_t slot = slots[i];
      if (slot < 0 || slot >= std::ssize(searched)) {
        throw std::out_of_range("a member lies outside its block");
      }
      if (i + 8 < range.end) {
        __builtin_prefetch(lists + slots[i + 8] * q);
        __builtin_prefetch(lists + slots[i + 8] * q + q - 1);
        __builtin_prefetch(searched.data() + slots[i + 8]);
      }
      const Entry* list = lists + slot * q;
      if (searched[slot] != members[i]) {
        // A duplicate's list is its representative's, with the representative at distance 0.
        std::copy_n(list, q, copy.begin());
        offer(copy.data(), out.q, make_entry(0, searched[slot]));
        list = copy.data();
      }
      for (int64_t k = 0; k < q; ++k) {
        out.neighbors[i * q + k] = entry_id(list[k]);
        out.distances[i * q + k] = entry_distance(list[k]);
      }
    }
  });
}

}  // namespace mstknn
