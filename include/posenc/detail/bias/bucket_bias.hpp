// One head of T5's bias as driver.hpp takes it.
#pragma once

#include <cstdint>

#include "posenc/detail/bias/buckets.hpp"
#include "posenc/detail/bias/driver.hpp"
#include "posenc/detail/bias/gather.hpp"
#include "posenc/detail/simd/transfer.hpp"

namespace posenc::detail {

template <class S>
struct BucketBias {
  using C = Compute<S>;

  const Buckets& buckets;
  View<const S> weights;  // one column
  std::int64_t sign = 1;  // what turns a distance into key minus query

  [[nodiscard]] bool takes_lists() const { return buckets.reach() <= tuning::max_bias_reach; }

  [[nodiscard]] BucketBias transposed() const { return {buckets, weights, -sign}; }

  [[nodiscard]] C at(Position row, Position col) const { return at(col.whole - row.whole); }

  /// The run has three parts. Distances up to -reach share one bucket, those within the reach are
  /// looked up one by one, and those from +reach on share one bucket again.
  template <Write W, class D>
  void write_run(std::int64_t first, D* to, Index count) const {
    const auto index_of = [&](std::int64_t distance) {
      return static_cast<Index>(std::clamp<std::int64_t>(distance - first, 0, count));
    };
    const Index within = index_of(1 - buckets.reach());
    const Index after = index_of(buckets.reach());
    write_same<W>(at(-buckets.reach()), to, within);
    Scratch<C, tuning::bias_strip> space;
    std::size_t band = 0;
    for (Index i = within; i < after; i += tuning::bias_strip) {
      const View<C> values = space.view(1, (std::min)(tuning::bias_strip, after - i));
      for (Index j = 0; j < values.cols; ++j)
        values.data[j] = load_one(weights.at(buckets.of(sign * (first + i + j), band), 0));
      transfer_by_rows<W>(values.read_only(), View<D>{to + i, 1, values.cols, 0, 1});
    }
    write_same<W>(at(buckets.reach()), to + after, count - after);
  }

  /// The bias of every distance within reach, to look up.
  class Listed {
   public:
    explicit Listed(const BucketBias& bias)
        : reach_(static_cast<std::int32_t>(bias.buckets.reach())) {
      bias.write_run<Write::Assign>(-reach_, table_, 2 * reach_ + 1);
    }

    template <class D>
    void add(const std::int32_t* offsets, std::int64_t own, D* to, Index count) const {
      // A row that is further off than this is out of reach of every offset all the same.
      constexpr std::int64_t bound = 2 * std::int64_t{max_key_offset};
      const LookedUpBiasRow<C> row{offsets,
                                   static_cast<std::int32_t>(std::clamp(own, -bound, bound)),
                                   table_ + reach_, reach_};
      dispatch<C>(count, [&](auto target) { add_looked_up_bias(target, row, to, count); });
    }

   private:
    C table_[2 * tuning::max_bias_reach + 1];
    std::int32_t reach_;
  };

 private:
  [[nodiscard]] C at(std::int64_t distance) const {
    return load_one(weights.at(buckets.of(sign * distance), 0));
  }
};

}  // namespace posenc::detail
