// Optional: include it and build with OpenMP.
#pragma once

#ifndef _OPENMP
#error "posenc/executors/openmp.hpp needs OpenMP: build with -fopenmp or link OpenMP::OpenMP_CXX"
#endif

#include <omp.h>

#include "posenc/executors/executor.hpp"

namespace posenc {

/// Runs a call on OpenMP's threads, as many as `omp_get_max_threads` allows.
struct OpenMPExecutor {
  [[nodiscard]] static int concurrency() { return omp_get_max_threads(); }

  static void run(int parts, Task task) {
#pragma omp parallel for num_threads(parts) schedule(static)
    for (int part = 0; part < parts; ++part) task(part);
  }
};

}  // namespace posenc
