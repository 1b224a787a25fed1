// The families of vision towers, which rotate by a patch's place in its image.
#pragma once

#include "posenc/detail/models/family.hpp"

namespace posenc::detail::models::families {

inline constexpr Note resized_table{
    "position_embedding", "The tower also adds a learned table, which it fits to each image."};
inline constexpr Note class_last_table{
    "position_embedding",
    "The tower also adds a learned table, with one row per patch and then the class token's."};
inline constexpr Note axis_tables{
    "position_embedding",
    "The tower also adds two learned tables, the first by column and the second by row."};
inline constexpr Note tiled_table{
    "position_embedding", "The tower also adds a learned table, which it tiles over the image."};
inline constexpr Note class_angles{"class_pos_emb",
                                   "The class token turns by angles that are learned."};
inline constexpr Note merge_sizes{
    "merge_sizes", "The processor chooses each image's merge size; set GridOptions::merge to it."};
inline constexpr Note memory_keys{
    "memory",
    "In cross-attention, each remembered frame has the ids of its own grid, and the "
    "object pointers do not rotate."};

inline constexpr PatchGrid merged{.merges = true};

constexpr Family tower(AxisLayout layout, PatchGrid grid, Note note = {}, int first_position = 0,
                       LayerPattern pattern = {}) {
  return {.pattern = pattern,
          .layout = layout,
          .grid = grid,
          .first_position = first_position,
          .notes = {note},
          .layers_keys = {"depth", "num_hidden_layers"},
          .heads_keys = {"num_heads", "num_attention_heads"},
          .head_dim_keys = {}};
}

inline constexpr Family vision = tower(AxisLayout::Axial, merged);
inline constexpr Family vision_table = tower(AxisLayout::Axial, merged, resized_table);
inline constexpr Family paddle_vit = tower(AxisLayout::Axial, {}, resized_table);
inline constexpr Family video_llama_vit = tower(AxisLayout::Axial, {}, merge_sizes);
inline constexpr Family mlcd = tower(AxisLayout::Axial, {.tokens_before = 1}, class_angles);
inline constexpr Family class_vit =
    tower(AxisLayout::Axial, {.merges = true, .tokens_before = 1}, class_angles);
inline constexpr Family column_vit = tower(AxisLayout::AxialColumnFirst, {}, resized_table);
inline constexpr Family inkling_vit =
    tower(AxisLayout::AxialColumnFirst, {.merges = true, .tokens_before = 1}, resized_table, 1);
inline constexpr Family muse_vit = tower(AxisLayout::AxialColumnFirst, {}, resized_table, 1);
inline constexpr Family lfm3_vit =
    tower(AxisLayout::Axial, merged, {}, 0, {.cycle = "fl", .first = "l"});
inline constexpr Family video_vit = tower(AxisLayout::AxialWithTime, merged);
inline constexpr Family qwen2_vit{.layout = AxisLayout::Axial,
                                  .grid = merged,
                                  .layers_keys = vision.layers_keys,
                                  .hidden_keys = {"embed_dim"},
                                  .heads_keys = vision.heads_keys};
inline constexpr Family pixtral{.layout = AxisLayout::AxialStaggered};

constexpr Family dinov3_with(int registers, bool has_block, Dialect dialect = Dialect::Standard) {
  return {.layout = AxisLayout::Axial,
          .grid = {.centred = true, .tokens_before = 1, .registers = registers},
          .dialect = dialect,
          .head_dim_keys = {},
          .has_block = has_block};
}

inline constexpr Family dinov3 = dinov3_with(0, false);
inline constexpr Family eomt = dinov3_with(4, true, Dialect::Eomt);
inline constexpr Family sapiens = dinov3_with(8, false);

inline constexpr Family llama4_vit{.layout = AxisLayout::AxialColumnFirst,
                                   .grid = {.tokens_after = 1},
                                   .first_position = 1,
                                   .notes = {class_last_table},
                                   .head_dim_keys = {}};
inline constexpr Family gemma4_vit{
    .layout = AxisLayout::AxialColumnFirst, .pairing_groups = 2, .notes = {axis_tables}};
inline constexpr Family kimi_vit{.layout = AxisLayout::AxialAlternatingColumnFirst,
                                 .notes = {resized_table},
                                 .layers_keys = {"num_hidden_layers", "vt_num_hidden_layers"},
                                 .hidden_keys = {"hidden_size", "vt_hidden_size"},
                                 .heads_keys = {"num_attention_heads", "vt_num_attention_heads"}};
inline constexpr Family sam_memory{.layout = AxisLayout::AxialColumnFirst,
                                   .notes = {memory_keys},
                                   .dialect = Dialect::Sam2,
                                   .layers_keys = {"memory_attention_num_layers"},
                                   .hidden_keys = {"memory_attention_hidden_size"},
                                   .heads_keys = {"memory_attention_num_attention_heads"},
                                   .head_dim_keys = {},
                                   .base_keys = {"memory_attention_rope_theta", "rope_theta"}};
inline constexpr Family sam3_vit{.layout = AxisLayout::AxialColumnFirst,
                                 .notes = {tiled_table},
                                 .dialect = Dialect::Sam3,
                                 .head_dim_keys = {}};
/// EfficientLoFTR rotates the projection's whole output as one head, before it splits the heads.
inline constexpr Family loftr{.layout = AxisLayout::AxialAlternating,
                              .first_position = 1,
                              .dialect = Dialect::Loftr,
                              .layers_keys = {"num_attention_layers"},
                              .head_dim_keys = {"hidden_size"}};

}  // namespace posenc::detail::models::families
