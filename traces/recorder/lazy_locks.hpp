// Puts off an MPI_Win_lock on another process until the first call that needs the lock, as a library may (MPI 4.1,
// section 12.5.3).
#pragma once

#include <list>
#include <mutex>

#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

class LazyLocks {
 public:
  // In place of making the call.
  int put_off(const Invocation& call, Entry real);
  // Before any call.
  void take_those_needed_by(const Invocation& call);

 private:
  struct Lock {
    Word window = 0;
    Rank target = Rank::none;
    Entry real = nullptr;
    Words words{};
  };

  std::mutex mutex_;
  std::list<Lock> locks_;
};

}  // namespace mpirewind::recorder
