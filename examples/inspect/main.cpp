#include <iostream>

#include "command.hpp"

int main(int argc, char** argv) {
  return inspect::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
