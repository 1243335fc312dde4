#include "traces/recorder/thread_locks.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "traces/recorder/library.hpp"
#include "traces/recorder/loaded_object.hpp"

namespace mpirewind::recorder {
namespace {

// None of these has more parameters.
using LockFunction = int(void*, void*, void*);
constexpr std::array lock_names{"pthread_mutex_lock", "pthread_rwlock_wrlock", "pthread_spin_lock",
                                "mtx_lock",           "GOMP_critical_start",   "GOMP_critical_name_start",
                                "omp_set_lock",       "omp_set_lock_",         "__kmpc_critical"};

constinit std::array<LockFunction*, lock_names.size()> real_locks{};
void (*before_lock)() = nullptr;
constinit std::atomic<int> threads_locking = 0;

template <std::size_t nth>
int take_lock(void* first, void* second, void* third) {
  before_lock();
  ++threads_locking;
  const int code = real_locks[nth](first, second, third);
  --threads_locking;
  return code;
}

constexpr auto lock_wrappers = []<std::size_t... nth>(std::index_sequence<nth...>) {
  return std::array{&take_lock<nth>...};
}
(std::make_index_sequence<lock_names.size()>());

}  // namespace

void watch_thread_locks(void (*before)()) {
  before_lock = before;
  for (std::size_t nth = 0; nth < lock_names.size(); ++nth)
    real_locks[nth] = reinterpret_cast<LockFunction*>(find_real(lock_names[nth]));
  for_each_loaded_object([](const LoadedObject& object) {
    if (!object.is_executable() || !object.set_writable(true)) return object.is_executable();
    object.for_each_reference([](Word& reference, const char* name) {
      for (std::size_t nth = 0; nth < lock_names.size(); ++nth) {
        if (real_locks[nth] != nullptr && std::strcmp(lock_names[nth], name) == 0)
          reference = reinterpret_cast<Word>(lock_wrappers[nth]);
      }
    });
    object.set_writable(false);
    return true;
  });
}

bool is_waiting_for_thread_lock() { return threads_locking > 0; }

}  // namespace mpirewind::recorder
