#include <cerrno>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <system_error>

#include "tools/cli/command.hpp"
#include "tools/cli/dispatch.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace {

int complain(int status, const std::string& message) {
  std::fprintf(stderr, "mpirewind: %s\n", mpirewind::printable(message).c_str());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace mpirewind;
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "standard output");
    return status;
  } catch (const InputError& error) {
    return complain(exit_status::bad_input, error.what());
  } catch (const std::system_error& error) {  // the system refused: a full disk, a missing permission
    return complain(exit_status::bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return complain(exit_status::bad_input, "out of memory: this input needs more than the process may use");
  } catch (const std::exception& error) {
    return complain(exit_status::defect, std::string("defect of mpirewind, please report it: ") + error.what());
  }
}
