#pragma once

// A run of ids, cut into rectangles of left rows by right rows for threads to take.

#include <algorithm>
#include <atomic>
#include <vector>

#include "common/workers.h"
#include "features/nodes.h"

namespace mstknn {

// The rows themselves are the right rows of a single left one, with no operator.
struct Task {
  Operator op;
  int64_t first_pair;  // the id of the operator's first node
  Range lefts, rights;

  // The id of a node, less its right row.
  int64_t origin(const Numbering& numbering, int64_t left) const {
    return op == Operator::kNone ? 0 : first_pair + numbering.pairs_before(left) - left - 1;
  }

  // The right rows, among some, that make one of the ids with a left row. It may end before it
  // begins.
  Range partners(const Numbering& numbering, Range ids, int64_t left, Range among) const {
    const int64_t start = origin(numbering, left), first = op == Operator::kNone ? 0 : left + 1;
    return {std::max({among.begin, first, ids.begin - start}),
            std::min({among.end, rights.end, ids.end - start})};
  }
};

class Tasks {
 public:
  // Under marks, a task is long in right rows, so that it has enough marked ones to fill batches.
  Tasks(const Numbering& numbering, Range ids, bool has_marks)
      : height_(has_marks ? 1 : 256), width_(has_marks ? 1 << 14 : 32) {
    const int64_t rows = numbering.base_rows;
    add(Operator::kNone, 0, {0, 1}, {ids.begin, std::min(ids.end, rows)});
    for (int op = 0; op < numbering.op_count; ++op) {
      const int64_t first_pair = rows + op * numbering.pairs();
      const int64_t first = std::max(ids.begin, first_pair);
      const int64_t last = std::min(ids.end, first_pair + numbering.pairs()) - 1;
      if (first > last) continue;
      const int64_t end = numbering.recipe(last).left + 1;
      for (int64_t left = numbering.recipe(first).left; left < end; left += height_) {
        add(numbering.ops[op], first_pair, {left, std::min(left + height_, end)}, {left + 1, rows});
      }
    }
  }

  int64_t size() const { return std::ssize(tasks_); }

  // Null once all are taken.
  const Task* take() {
    const int64_t place = next_++;
    return place < size() ? &tasks_[place] : nullptr;
  }

 private:
  void add(Operator op, int64_t first_pair, Range lefts, Range rights) {
    for (int64_t right = rights.begin; right < rights.end; right += width_) {
      tasks_.push_back({op, first_pair, lefts, {right, std::min(right + width_, rights.end)}});
    }
  }

  const int64_t height_, width_;  // of a task, in left and in right rows
  std::vector<Task> tasks_;
  std::atomic<int64_t> next_{0};
};

}  // namespace mstknn
