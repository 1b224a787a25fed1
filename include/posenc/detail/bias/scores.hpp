// The scores that a bias is added to: their checks, and how they are cut into one matrix per head.
#pragma once

#include "posenc/detail/base/view_checks.hpp"
#include "posenc/detail/positions/sequences.hpp"
#include "posenc/detail/threads/split.hpp"

namespace posenc::detail {

/// A matrix as a batch of one sequence with one head. A tensor stays as it is.
template <class T>
BatchView<T> as_batch(const View<T>& matrix) {
  return BatchView<T>::of(matrix, 1, matrix.cols);
}

template <class T>
BatchView<T> as_batch(const BatchView<T>& tensor) {
  return tensor;
}

/// Scores of batch x queries x heads x keys, and the checked positions of both sides.
template <class T>
struct Scores {
  Scores(const char* call, const BatchView<T>& given, const Positions& q, const Positions& k)
      : view(given),
        queries(batch_positions(call, q, given.batch, given.tokens)),
        keys(batch_positions(call, k, given.batch, given.channels)) {}

  void require_whole(const char* call) const {
    queries.require_whole(call);
    keys.require_whole(call);
  }

  template <class Written>
  void require_positions_apart_from(const char* call, const Written& written) const {
    queries.require_apart_from(call, written);
    keys.require_apart_from(call, written);
  }

  BatchView<T> view;
  PositionReader queries;
  PositionReader keys;
};

/// One head's scores, of queries x keys.
template <class T>
Scores<T> one_head(const char* call, const View<T>& matrix, Index head, Index heads,
                   const Positions& queries, const Positions& keys) {
  require_within(call, "head", head, 0, heads - 1);
  return {call, as_batch(matrix), queries, keys};
}

/// The same for a batch.
template <class T>
Scores<T> one_head(const char* call, const BatchView<T>& tensor, Index head, Index heads,
                   const Positions& queries, const Positions& keys) {
  require_within(call, "head", head, 0, heads - 1);
  const Index given = tensor.heads;
  if (given != 1)
    fail(call,
         {"a call that names a head takes a tensor of one, got ", given, "; leave it out for all"});
  return {call, tensor, queries, keys};
}

template <class T>
Scores<T> all_heads(const char* call, const BatchView<T>& tensor, Index heads,
                    const Positions& queries, const Positions& keys) {
  const Index given = tensor.heads;
  if (given != heads)
    fail(call, {"the tensor must have the encoder's ", heads, " heads, got ", given});
  return {call, tensor, queries, keys};
}

/// One head of one sequence with all its positions, and which of its queries to work on.
template <class T>
struct ScoresPart {
  Index sequence;
  Index head;
  View<T> matrix;
  PositionReader queries;
  PositionReader keys;
  Range some_queries;
};

/// Calls `work(part)` on parts that cover the scores. Threads share out the queries of all the
/// matrices, one matrix after another.
template <class T, class Work>
void for_each_matrix(const Scores<T>& scores, ThreadsRef executor, const Work& work) {
  const BatchView<T>& view = scores.view;
  split_rows(executor, view.rows() * view.heads, view.channels, [&](Range rows) {
    for_each_sequence(rows, view.tokens, [&](Index index, Range some) {
      const Index sequence = index / view.heads;
      const Index head = index % view.heads;
      work(ScoresPart<T>{sequence, head, view.matrix(sequence, head),
                         sequence_positions(scores.queries, sequence, view.tokens),
                         sequence_positions(scores.keys, sequence, view.channels), some});
    });
  });
}

}  // namespace posenc::detail
