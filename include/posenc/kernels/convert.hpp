// One element to and from its storage format, rounding to nearest even as the hardware does. None
// of it touches a subnormal float, so flush-to-zero mode changes nothing.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "posenc/core/view.hpp"

namespace posenc::detail {

namespace half_format {

inline constexpr std::uint32_t infinity = 0x7C00;
inline constexpr std::uint32_t quiet_nan = 0x7E00;
inline constexpr std::uint32_t smallest_normal = 0x0400;

// As the bits of a float.
inline constexpr std::uint32_t exponent_gap = (127 - 15) << 23U;
inline constexpr std::uint32_t normal_from = 0x3880'0000;    // 2^-14
inline constexpr std::uint32_t infinite_from = 0x4780'0000;  // 2^16
inline constexpr std::uint32_t float_infinity = 0x7F80'0000;
inline constexpr std::uint32_t one_half = 0x3F00'0000;  // its last place is a subnormal half's

}  // namespace half_format

inline float widen(Half value) {
  using namespace half_format;
  const auto bits = static_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFFU;
  std::uint32_t wide = (size << 13U) + (size >= infinity ? 2 * exponent_gap : exponent_gap);
  if (size < smallest_normal) {
    wide = std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F);
  }
  return std::bit_cast<float>(wide | (bits ^ size) << 16U);
}

inline float widen(BFloat16 value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16U);
}

inline Half narrow_to_half(float value) {
  using namespace half_format;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFF'FFFFU;
  std::uint32_t narrow = (size - exponent_gap + 0xFFFU + (size >> 13U & 1U)) >> 13U;
  if (size < normal_from) {
    narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) - one_half;
  }
  if (size >= infinite_from) narrow = size > float_infinity ? quiet_nan : infinity;
  return static_cast<Half>(narrow | (bits ^ size) >> 16U);
}

inline BFloat16 narrow_to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFF'FFFFU) > half_format::float_infinity) {
    return static_cast<BFloat16>(bits >> 16U | 0x40U);
  }
  return static_cast<BFloat16>((bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U);
}

/// The fastest way to round to bfloat16 would carry out of a NaN's low bits.
template <class C>
void drop_nan_payload(C& value) {
  if constexpr (std::is_same_v<C, float>) {
    constexpr std::uint32_t plain_nan = 0x7FC0'0000;
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    if ((bits & 0x7FFF'FFFFU) > half_format::float_infinity)
      std::memcpy(&value, &plain_nan, sizeof value);
  }
}

// These go through memcpy because the caller's 16-bit elements are really Eigen's types.

template <class T>
Compute<T> load_one(const T* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  if constexpr (std::is_enum_v<T>) {
    return widen(value);
  } else {
    return value;
  }
}

template <class T>
void store_one(T* to, Compute<T> value) {
  T stored;
  if constexpr (std::is_same_v<T, Half>) {
    stored = narrow_to_half(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    stored = narrow_to_bfloat16(value);
  } else {
    stored = value;
  }
  std::memcpy(to, &stored, sizeof stored);
}

}  // namespace posenc::detail
