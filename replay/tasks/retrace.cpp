#include "replay/tasks/retrace.hpp"

#include "replay/options/setup.hpp"
#include "replay/witnesses/witness.hpp"
#include "sim/run/untimed_driver.hpp"

namespace mpirewind {

void retrace(const Trace& trace, std::string_view witness_text, Observer& observer) {
  const Witness witness = witness_text.empty() ? Witness{} : parse_witness(trace, witness_text, "witness");
  const Setup setup = load_setup(trace, witness.what_if, DefaultLibrary::portable);
  const Program program(trace, setup.scale());
  const Steering::Mode mode = witness_text.empty() ? Steering::Mode::recorded : Steering::Mode::witness;
  UntimedDriver driver(setup.chosen, setup.placement, Steering(mode, witness.choices));
  Machine machine(program, driver);
  machine.observe(observer);
  driver.run(machine);
}

}  // namespace mpirewind
