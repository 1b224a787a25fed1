// Finds a model type in the tables.
#pragma once

#include <cstddef>
#include <string_view>

#include "posenc/detail/models/own_code_types.hpp"
#include "posenc/detail/models/rotary_types.hpp"
#include "posenc/detail/models/table_types.hpp"

namespace posenc::detail::models {

template <class Row, std::size_t Rows>
constexpr const Row* find_type(const Row (&table)[Rows], std::string_view type) {
  for (const Row& row : table) {
    if (row.type == type) return &row;
  }
  return nullptr;
}

inline const ModelType* find_model_type(std::string_view type) {
  if (const ModelType* row = find_type(families::rotary_types, type)) return row;
  if (const ModelType* row = find_type(families::table_types, type)) return row;
  return find_type(families::own_code_types, type);
}

}  // namespace posenc::detail::models
