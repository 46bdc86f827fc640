#include "search/excerpt.h"

#include <algorithm>

namespace mstknn {

Excerpt::Excerpt(const Block& source, SharedLists& shared, Ids places)
    : shape(source.shape), nodes(0, shape), shared_(shared), places_(places) {
  const auto copy = [&](auto& to, const auto* from, int64_t width) {
    to.reserve(places.size() * width);
    for (const int64_t place : places) {
      to.insert(to.end(), from + place * width, from + (place + 1) * width);
    }
  };
  if (source.vectors) copy(nodes.vectors, source.vectors, shape.samples);
  copy(nodes.squares, source.squares, 1);
  copy(nodes.codes, source.codes, shape.dims);
  copy(nodes.residuals, source.residuals, 1);
  copy(ids_, source.ids, 1);
  entries_.reserve(places.size() * shared.lists.q);
  for (const int64_t place : places) {
    const std::lock_guard lock(shared.mutex(place));
    entries_.insert(entries_.end(), shared.lists.of(place), shared.lists.of(place + 1));
  }
}

Block Excerpt::block() const {
  return {std::ssize(ids_),      shape,
          ids_.data(),           nodes.vectors.data(),
          nodes.squares.data(),  nodes.codes.data(),
          nodes.residuals.data()};
}

void Excerpt::merge_back() {
  const int32_t q = shared_.lists.q;
  std::vector<Entry> both(2 * int64_t(q));
  for (int64_t i = 0; i < std::ssize(places_); ++i) {
    const std::lock_guard lock(shared_.mutex(places_[i]));
    Entry *list = shared_.lists.of(places_[i]), *found = lists().of(i);
    std::set_union(list, list + q, found, found + q, both.begin());
    std::copy_n(both.begin(), q, list);
  }
}

}  // namespace mstknn
