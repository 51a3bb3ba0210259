// Prints its process id, and then each signal that it gets: its number, and its value if it was queued.
// With an argument, the signals that stop a process keep their effect.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words) {
  sigset_t awaited;
  siginfo_t info;
  (void)words;
  sigfillset(&awaited);
  sigdelset(&awaited, SIGALRM);
  if (count > 1)
    sigdelset(&awaited, SIGTSTP);
  sigprocmask(SIG_SETMASK, &awaited, NULL);
  alarm(600);
  dprintf(1, "%d\n", getpid());
  for (;;) {
    if (sigwaitinfo(&awaited, &info) < 0)
      continue;
    if (dprintf(1, info.si_code == SI_QUEUE ? "%d=%d\n" : "%d\n", info.si_signo, info.si_value.sival_int) < 0)
      return 1;
  }
}
