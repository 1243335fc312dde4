! self_send.c in Fortran.
program self_send
  use mpi
  implicit none
  character(20) :: word
  integer :: calls, turn, request, error
  double precision :: sent = 1, received, start, finish

  call MPI_Init(error)
  call get_command_argument(1, word)
  read (word, *) calls
  call cpu_time(start)
  do turn = 1, calls / 3
    call MPI_Irecv(received, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, request, error)
    call MPI_Send(sent, 1, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end do
  call cpu_time(finish)
  print '(a, f0.3)', 'ns a call: ', (finish - start) * 1d9 / calls
  call MPI_Finalize(error)
end program
