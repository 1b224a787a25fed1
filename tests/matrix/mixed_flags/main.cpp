// Encoders made under one set of -m flags are used and destroyed under the other. The heap must
// survive, and every route must give the same bits.
#include <cstdlib>
#include <iostream>

#include "encoders.hpp"

int main() {
  if (baseline_side.encoders_size != avx2_side.encoders_size) {
    std::cerr << "the encoders' layout depends on the -m flags\n";
    return EXIT_FAILURE;
  }

  const std::vector<float> expected = baseline_side.use_and_destroy(baseline_side.make());
  for (const Side* maker : {&baseline_side, &avx2_side}) {
    for (const Side* user : {&baseline_side, &avx2_side}) {
      if (user->use_and_destroy(maker->make()) != expected) {
        std::cerr << "the result depends on the -m flags\n";
        return EXIT_FAILURE;
      }
    }
  }
  return EXIT_SUCCESS;
}
