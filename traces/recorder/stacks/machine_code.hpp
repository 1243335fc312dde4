// What the instructions around an address tell, where the unwind tables need a register that is not known.
#pragma once

#include "traces/recorder/stacks/memory.hpp"

namespace mpirewind::recorder {

// The target of the direct call that ends here, behind any stub or table of the linker's. 0 if there is none.
Word callee_before(Word address, Memory& memory);

// Whether a call of any kind may end here.
bool follows_call(Word address, Memory& memory);

// On x86-64, the bytes that a function's `mov %rsp,%rbp`, any pushes, and `sub $N,%rsp` take.
Word size_from_prologue(Word function, Memory& memory);

}  // namespace mpirewind::recorder
