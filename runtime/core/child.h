/* Child processes that never outlive their parent. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* As fork(), but the child gets the signal when the calling thread ends, and inherits no buffered
 * output. */
static inline pid_t gb_fork_child(int signal_number) {
  fflush(NULL);
  pid_t parent = getpid(), child = fork();
  if (!child && (prctl(PR_SET_PDEATHSIG, signal_number) != 0 || getppid() != parent))
    _exit(EXIT_FAILURE);
  return child;
}
