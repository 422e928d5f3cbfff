// Loops that leave a result in one of the program's variables.
#include <algorithm>

#include "loops.h"

void read_at_once() {
  double sum = 0;
  SUM(&sum); // ends: it reads `sum`
  unread = sum;
  END;
}

void read_after_the_chain() {
  double sum = 0;
  SUM(&sum); // waits
  LOOP(clear); // ends: `unseen`
  unseen(sum);
}

void read_after_the_library() {
  double sum = 0, time;
  SUM(&sum); // waits
  op_timers(&time, &time);
  unseen(sum);
}

void read_beside_the_library() {
  double sum = 0;
  SUM(&sum); // ends: it reads `sum`
  unseen(op_get_size(cells) * sum);
}

void read_in_the_next_iteration(int n) {
  double sum = 0;
  while (n--) {
    LOOP(clear); // waits
    unread = sum;
    SUM(&sum); // ends: it reads `sum`
  }
  END;
}

void overwritten() {
  double sum = 0;
  SUM(&sum); // drops
  sum = 0;
  END;
  unseen(sum);
}

void overwritten_on_one_path() {
  double sum = 0;
  SUM(&sum); // ends: it changes `sum`
  if (unread) sum = 0;
  END;
  unseen(sum);
}

void overwritten_in_part() {
  double sums[2] = {};
  SUM(sums); // ends: it changes `sums`
  sums[1] = 0;
  END;
  unseen(sums[0]);
}

void added_to_again() {
  double sum = 0;
  SUM(&sum); // waits
  SUM(&sum); // ends: `unseen`
  unseen(sum);
}

void out_of_scope() {
  {
    double sum = 0;
    SUM(&sum); // drops
  }
  END;
  {
    double sum = 0;
    unseen(&sum);
    SUM(&sum); // ends: it changes `sum`
  }
  END;
}

void under_another_name() {
  double sum = 0;
  const double &same = sum, *pointer = &sum;
  SUM(&sum); // ends: behind a pointer
  unread = same;
  SUM(&sum); // ends: behind a pointer
  unread = *pointer;
  END;
}

void in_a_capture() {
  double by_value = 0, by_reference = 0, in_list = 0, largest = 0;
  const auto get = [&] { return by_reference; };
  SUM(&by_value); // ends: it reads `by_value`
  const auto copy = [=] { return by_value; };
  SUM(&by_reference); // ends: behind a pointer
  unread = get();
  SUM(&in_list); // ends: it reads `in_list`
  const Gas made = {in_list};
  SUM(&largest); // ends: it reads `largest`
  unread = std::max(largest, 1.0);
  END;
}

void in_other_hidden_places() {
  double address = 0;
  int bound = 0;
  const auto get = [pointer = &address] { return *pointer; };
  SUM(&address); // ends: behind a pointer
  unread = get();
  op_par_loop(tally, "", cells, op_arg_gbl(&bound, 1, "int", OP_INC)); // ends: it reads `bound`
  double sized[bound];
  op_par_loop(tally, "", cells, op_arg_gbl(&bound, 1, "int", OP_INC)); // ends: it reads `bound`
  unread = sizeof(char[bound + 1]);
  SUM(&address); // ends: cannot be followed
  unread = __builtin_bit_cast(long, address);
  END;
}

void in_a_pair() {
  double sum = 0;
  const std::pair<double &, int> references(sum, 0);
  SUM(&sum); // ends: it copies an object
  const std::pair<double, int> values(references);
  END;
}

void in_a_handler() {
  double sum = 0;
  try {
    SUM(&sum); // waits
    LOOP(clear), unseen();
    sum = 0;
  } catch (...) {
    unseen(sum);
  }
}

void after_a_goto() {
  double sum = 0;
  SUM(&sum); // waits
  END;
  if (unread) goto end;
  sum = 0;
end:
  unseen(sum);
}

double total;
void into_a_global() {
  SUM(&total); // drops
  total = 0;
  SUM(&total); // waits
  END;
}

void into_a_constant() {
  SUM(&factor); // ends: a later kernel may read `factor`
  LOOP(scale), unseen();
}

void through_a_pointer(double *sum) {
  SUM(sum); // ends: it reads `unread`
  SHIFT(sum + (unread > 0)), unseen();
}

static double returned() {
  double sum = 0;
  SUM(&sum); // drops; ends: it reads `sum`
  return sum;
}
void dropped_by_one_caller() {
  returned();
  unread = returned();
  END;
}

static bool tested() {
  double sum = 0;
  SUM(&sum); // ends: it reads `sum`
  return sum;
}
void used_by_a_condition() {
  if (tested()) unread = 1;
  END;
}

void in_stages() {
  double sum;
  for (int stage = 0; stage < 3; stage++) {
    sum = 0;
    SUM(&sum); // drops; ends: `unseen`
  }
  unseen(sum);
}
