! Rank 1 sends one value, and repeats that if it fails.
program error_paths
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  integer :: rank, value, error, class, ignored

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  if (rank == 0) call MPI_Recv(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  do while (rank == 1)
    call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error)
    if (error == MPI_SUCCESS) exit
    call MPI_Error_class(error, class, ignored)
    if (class == MPI_ERR_NO_MEM) print '(a)', 'no memory'
  end do
  call MPI_Finalize(error)
end program
