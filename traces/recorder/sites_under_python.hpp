// The sites of calls that a native library makes for a Python script, as under h5py or petsc4py: the library's frames,
// and then the script's lines in place of the interpreter's frames. The interpreter's lock is not taken, since the
// library may hold a lock of its own that another thread is waiting for.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "traces/recorder/call_sites.hpp"
#include "traces/recorder/stacks/python_threads.hpp"

namespace mpirewind::recorder {

class SitesUnderPython {
 public:
  // `native` itself if the calling thread runs no script. The result lasts for ever.
  CallSite& find(CallSite& native, const PythonThreads& python);

 private:
  CallSite& join(CallSite& native, std::vector<SourceLine> script, Word interpreter);

  std::map<std::tuple<Function, std::vector<Word>, std::string>, CallSite> sites_;  // by their frames and lines
  std::unordered_map<std::uint64_t, CallSite*> by_digest_;
};

}  // namespace mpirewind::recorder
