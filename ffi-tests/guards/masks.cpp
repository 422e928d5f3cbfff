// Touches handles wherever SIGSEGV is blocked. It keeps no pointer, so each loop guards them again.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/time.h>
#include <unistd.h>

#include <future>
#include <string>

#include "op_seq.h"

#define EXPECT(condition) \
  if (!(condition)) printf("line %d fails\n", __LINE__), fflush(stdout), _exit(1)

op_set set;
op_map map;
op_dat dat, idle;
int steps;
volatile sig_atomic_t looks;
sigset_t all;

void add_one(double *value) { *value += 1; }

void step() {
  op_par_loop(add_one, "add_one", set, op_arg_dat(dat, 0, map, 1, "double", OP_RW));
  ++steps;
}

void look(int = 0) {
  EXPECT(dat->dim == 1 && map->name[0] == 'm' && ((double *)dat->data)[1] == steps && map->map[1] == 1);
  map->map[1] = 1;
  looks = looks + 1;
}

void install(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action = {}, shown = {};
  action.sa_handler = handler, action.sa_mask = all, action.sa_flags = flags;
  EXPECT(!sigaction(signal, &action, NULL) && !sigaction(signal, NULL, &shown));
  EXPECT(shown.sa_handler == handler && !(shown.sa_flags & SA_SIGINFO) && sigismember(&shown.sa_mask, SIGSEGV));
}

bool is_blocked(int signal) {
  sigset_t blocked;
  return !sigprocmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, signal);
}

void in_handlers() {
  step(), raise(SIGUSR1);
  install(SIGTERM, look);
  step(), raise(SIGTERM);
  EXPECT(signal(SIGTERM, SIG_DFL) == look && looks == 2);
}

void in_a_critical_section() {
  sigset_t before;
  EXPECT(!sigprocmask(SIG_BLOCK, &all, &before) && is_blocked(SIGSEGV));
  step(), look();
  EXPECT(!sigprocmask(SIG_SETMASK, &before, NULL) && !is_blocked(SIGSEGV));
}

void while_waiting() {
  sigset_t before, others = all;
  sigdelset(&others, SIGUSR2);
  signal(SIGUSR2, look);
  looks = 0;
  sigprocmask(SIG_BLOCK, &all, &before);
  step(), raise(SIGUSR2), sigsuspend(&others);
  step(), raise(SIGUSR2), pselect(0, NULL, NULL, NULL, NULL, &others);
  sigprocmask(SIG_SETMASK, &before, NULL);
  EXPECT(looks == 2);
}

// The handler asks for the next signal itself, so one that is lost, or left blocked, ends the series.
void interrupt(int) {
  EXPECT(dat->dim == 1 && ((double *)dat->data)[1] <= steps + 1 && map->map[1] == 1 && ((double *)idle->data)[1] == 0);
  looks = looks + 1;
  if (looks == 2000) return;
  install(SIGALRM, interrupt, SA_RESETHAND);
  const itimerval soon = {{0, 0}, {0, 20 + looks % 200}};
  setitimer(ITIMER_REAL, &soon, NULL);
}

void in_the_midst_of_calls() {
  looks = 0;
  interrupt(0);
  while (looks < 2000) step();
  step(), look();
  EXPECT(!is_blocked(SIGALRM));
}

void crash() {
  volatile char *volatile nowhere = reinterpret_cast<char *>(8);
  *nowhere = 0;
}

sigjmp_buf recovery;

// A second crash in the handler must end the process, and not call the handler again.
void in_a_crash_handler() {
  looks = 0;
  install(SIGSEGV, [](int) {
    look();
    if (looks == 1) siglongjmp(recovery, 1);
    EXPECT(looks == 2);
    puts("looked twice"), fflush(stdout), crash();
  });
  sigsetjmp(recovery, 1);
  step(), crash();
}

int main(int argc, char **argv) {
  // A thread and a handler from before there were guards.
  sigset_t before;
  sigfillset(&all);
  std::promise<void> stepped;
  pthread_sigmask(SIG_SETMASK, &all, &before);
  auto early = std::async(std::launch::async, [&] { stepped.get_future().wait(), look(); });
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  install(SIGUSR1, look);

  op_init(argc, argv, 0);
  int entries[] = {0, 1, 2};
  double zeros[3] = {};
  set = op_decl_set(3, "set");
  map = op_decl_map(set, set, 1, entries, "map");
  dat = op_decl_dat(set, 1, "double", zeros, "dat"), idle = op_decl_dat(set, 1, "double", zeros, "idle");
  step(), stepped.set_value(), early.get();
  looks = 0;
  in_handlers(), in_a_critical_section();
  for (int word = 1; word < argc; ++word) {
    const std::string deed = argv[word];
    if (deed == "wait") while_waiting();
    if (deed == "interrupt") in_the_midst_of_calls();
    if (deed == "crash") in_a_crash_handler();
  }
  op_exit();
}
