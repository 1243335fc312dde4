/* For the one object of libmpirewind.a. Its code lies between two marks, and it starts up before the program does. */
SECTIONS {
  .text 0 : {
    mpirewind_code_start = .;
    *(.text .text.*)
    mpirewind_code_end = .;
  }
  .init_array.00100 0 : { *(SORT_BY_INIT_PRIORITY(.init_array.*)) *(.init_array) }
}
