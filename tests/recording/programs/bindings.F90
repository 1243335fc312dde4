! One program for each of MPI's three Fortran bindings.
program bindings
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Request) :: requests(1)
  type(MPI_Comm) :: copy
#else
  integer :: requests(1), copy
#endif
  integer :: error, rank, outgoing(3), incoming(3)
  integer(kind=MPI_ADDRESS_KIND) :: bound
  logical :: found
  integer :: turn

  outgoing = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Irecv(incoming, 3, MPI_INTEGER, MPI_ANY_SOURCE, 4, copy, requests(1), error)
  call MPI_Send(outgoing, 2, MPI_INTEGER, 1 - rank, 4, copy, error)
  call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Allreduce(MPI_IN_PLACE, outgoing, 3, MPI_INTEGER, MPI_SUM, copy, error)
  do turn = 1, 1
    call MPI_Barrier(copy, error)
    call MPI_Barrier(copy, error)
  end do
  call MPI_Sendrecv_replace(outgoing, 1, MPI_INTEGER, rank, int(bound), rank, int(bound), copy, MPI_STATUS_IGNORE, error)
  if (found) then
    turn = 0
    call MPI_Comm_free(copy, error)
    turn = 1
  end if
  call MPI_Finalize(error)
end program bindings
