// One pass of a rotation over its targets, shared by RoPE and Rotation.
#pragma once

#include "posenc/angles/column_tiles.hpp"
#include "posenc/encoders/rotary_target.hpp"
#include "posenc/executors/executor.hpp"

namespace posenc::detail {

template <class S, class D>
void rotate_range(const RotaryTarget<S, D>& target, const AngleSource<Compute<S>>& angles,
                  TokenRange range) {
  if (target.turning_pairs() == 0) target.copy_rest(range);
  for_each_tile<Compute<S>>(angles, range, target.turning_pairs(), target.by_columns(range),
                            target);
}

template <class S, class D>
void rotate_matrix(const RotaryTarget<S, D>& target, const AngleSource<Compute<S>>& angles,
                   const Executor& executor) {
  TokenSplitter::run(executor, target.destination().rows, target.destination().cols,
                     [&](TokenRange range) { rotate_range(target, angles, range); });
}

template <class Q, class K>
void check_queries_and_keys(const char* call, const View<Q>& q, const View<K>& k) {
  if (q.rows != k.rows)
    fail(call, {"q and k must have the same rows, got ", q.rows, " and ", k.rows});
  check_apart(call, "q and k must be apart", q, k);
}

/// Rotates two matrices in place. If they have one storage order, each tile serves both.
template <class Q, class K, class C = Compute<Q>>
void rotate_both(const RotaryTarget<Q, Q>& q, const RotaryTarget<K, K>& k,
                 const AngleSource<C>& angles, const Executor& executor) {
  const auto both = [&](const AngleTile<C>& tile) {
    q(tile);
    k(tile);
  };
  const Index width = q.destination().cols + k.destination().cols;
  TokenSplitter::run(executor, q.destination().rows, width, [&](TokenRange range) {
    if (q.by_columns(range) == k.by_columns(range)) {
      for_each_tile<C>(angles, range, q.turning_pairs(), q.by_columns(range), both);
    } else {
      rotate_range(q, angles, range);
      rotate_range(k, angles, range);
    }
  });
}

}  // namespace posenc::detail
